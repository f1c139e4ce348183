// What the merge hands to the page, and the tables that the other scripts make of it.

/**
 * A text is an index into the model's `texts`, and a count from 2^53 on is a string.
 * @typedef {number | string | null | undefined} Stored
 * @typedef {"count" | "integer" | "real" | "text"} Kind
 * @typedef {{figures: {name: string, kind: Kind, value: Stored}[], parts: Part[]}} Group
 * @typedef {{name: string, isOpen: boolean, group?: Group, table?: List}} Part
 *
 * @typedef {object} List
 * @property {{name: string, group: string, kind: Kind}[]} columns
 * @property {Stored[][]} rows
 * @property {Record<number, Group>} rests By row: what fits in no cell.
 * @property {number} omitted
 * @property {Source} [source]
 *
 * @typedef {{file: number, line: number, costs: number[]}} Line
 * @typedef {{events: string[], lines: Record<number, Line[]>}} Source By row, for some.
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {"current" | "changed" | "missing" | "huge"} state
 * @property {Record<number, string>} text By line, for some.
 *
 * @typedef {{first: number, last: number, seconds: number, instructions: number}} Step
 * @typedef {{name: string, values: (number | null)[]}} Series
 * @typedef {{steps: Step[], series: Series[]}} Plots
 * @typedef {{name: string, command?: string[], results?: Group, plots?: Plots}} Process
 *
 * @typedef {object} Model
 * @property {Group} [results] Of the whole run.
 * @property {SourceFile[]} files
 * @property {Process[]} processes The longest ones.
 * @property {number} processCount
 * @property {boolean} isSerial
 * @property {string[]} texts
 */

/**
 * Tables as they are shown. Here a text is itself.
 * @typedef {number | bigint | string | null} Value
 * @typedef {{cells: Value[], index: number, rest?: Group}} Row
 * @typedef {object} Column
 * @property {string} name
 * @property {string} group
 * @property {Kind} kind
 * @property {number} at Its place among a row's cells.
 * @property {number} [total] What its shares are of.
 * @typedef {{columns: Column[], rows: Row[], omitted: number}} Table
 */

/** @returns {Promise<Model>} */
async function loadModel() {
    const letters = atob(document.getElementById("model")?.textContent ?? "");
    const bytes = new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
    const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(text).json();
}

const model = await loadModel();

/** @param {Kind} kind @param {Stored} stored @returns {Value} */
function readValue(kind, stored) {
    if (stored === null || stored === undefined) return null;
    if (kind === "text") return model.texts[Number(stored)];
    return typeof stored === "string" ? BigInt(stored) : stored;
}

/**
 * A column's shares are of the count that has its name in `owner`, if the rows divide that among
 * them. Inclusive costs are shares too, although they add up to more.
 * @param {List} list @param {Group} owner @returns {Table}
 */
function readTable(list, owner, isInclusive = false) {
    const columns = list.columns.map((column, at) => {
        const name = column.name;
        const whole = owner.figures.find((each) => each.kind === "count" && each.name === name);
        const sum = list.rows.reduce((all, row) => all + Number(row[at] ?? 0), 0);
        const isShare = isInclusive || column.group === "inclusive" || sum <= Number(whole?.value);
        return {
            ...column,
            name: name || "value",
            at,
            total: whole && isShare ? Number(whole.value) : undefined,
        };
    });
    const rows = list.rows.map((stored, index) => ({
        cells: columns.map((column) => readValue(column.kind, stored[column.at])),
        index,
        rest: list.rests[index],
    }));
    return { columns, rows, omitted: list.omitted };
}

/** @param {Table} table @param {string} name @param {string} group */
function findColumn(table, name, group = "") {
    return table.columns.find((column) => column.name === name && column.group === group);
}

/** @param {Row} row @param {Column | undefined} column */
function numberIn(row, column) {
    return column ? Number(row.cells[column.at]) : 0;
}

/** @param {Row} row @param {Column | undefined} column */
function textIn(row, column) {
    return column ? String(row.cells[column.at] ?? "") : "";
}

/**
 * @template T, K
 * @param {T[]} items @param {(item: T) => K} findKey @returns {Map<K, T[]>}
 */
function groupBy(items, findKey) {
    const groups = new Map();
    for (const item of items) {
        const key = findKey(item);
        if (!groups.has(key)) groups.set(key, []);
        groups.get(key).push(item);
    }
    return groups;
}
