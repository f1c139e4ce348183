// The list of calls, whole or as one function's callers and callees.

const NEIGHBOUR_ROWS_SHOWN = 6;

/**
 * A call names each of its ends by a function's name and image.
 * @typedef {"caller" | "callee"} Role
 * @typedef {{name: string, image: string}} FunctionName
 */

class CallsView {
    /** @param {Table} table @param {(name: FunctionName) => string | undefined} findLink */
    constructor(table, findLink) {
        this.table = table;
        this.findLink = findLink;
        this.file = findColumn(table, "file");
        this.line = findColumn(table, "line");
        this.count = findColumn(table, "calls");
        this.ends = {
            caller: [findColumn(table, "caller"), findColumn(table, "caller_image")],
            callee: [findColumn(table, "callee"), findColumn(table, "callee_image")],
        };
    }

    /** @param {Row} call @param {Role} role @returns {FunctionName} */
    nameEnd(call, role) {
        const [name, image] = this.ends[role];
        return { name: textIn(call, name), image: textIn(call, image) };
    }

    /** The calls in which the function has this role. @param {FunctionName} wanted @param {Role} role */
    listCalls(wanted, role) {
        return this.table.rows.filter((call) => {
            const { name, image } = this.nameEnd(call, role);
            return name === wanted.name && image === wanted.image;
        });
    }

    /** @param {Row} call */
    spellSite(call) {
        const line = numberIn(call, this.line);
        return line > 0 ? `${baseName(textIn(call, this.file))}:${line}` : null;
    }

    /**
     * Shows a file and a line as one place.
     * @param {Row[]} calls @param {Column} event @param {Role} [hidden] The end that all of them share.
     */
    makeTable(calls, event, hidden) {
        /** @type {Column} */
        const site = { name: "at", group: "", kind: "text", at: this.table.columns.length };
        const dropped = [this.file, this.line, ...(hidden ? this.ends[hidden] : [])];
        const columns = [...this.table.columns.filter((column) => !dropped.includes(column)), site];
        const rows = calls.map((call) => ({
            ...call,
            cells: [...call.cells, this.spellSite(call)],
        }));
        /** @type {TableOptions} */
        const options = {
            rowsShown: hidden ? NEIGHBOUR_ROWS_SHOWN : 15,
            foldsOnly: true,
            sorted: findColumn(this.table, event.name),
            findLink: (call, { name }) =>
                name === "caller" || name === "callee"
                    ? this.findLink(this.nameEnd(call, name))
                    : undefined,
        };
        const omitted = this.table.omitted;
        return new TableView({ columns, rows, omitted }, options).element;
    }

    /** @param {string} title @param {FunctionName} name @param {Role} role @param {Column} event */
    showNeighbours(title, name, role, event) {
        const calls = this.listCalls(name, role);
        return calls.length > 0 ? [make("h3", {}, title), this.makeTable(calls, event, role)] : [];
    }

    /** @param {Row} call @returns {Child[]} */
    showLabel(call) {
        const count = numberIn(call, this.count);
        const callee = this.nameEnd(call, "callee");
        const name = makeLink(this.findLink(callee), showFoldedName(callee.name));
        return [`${spell(count)} ${count === 1 ? "call" : "calls"} of `, name];
    }

    /** For the caller's source. @param {FunctionName} caller @param {Column[]} events @returns {CallRow[]} */
    listCallRows(caller, events) {
        const columns = events.map((event) => findColumn(this.table, event.name));
        return this.listCalls(caller, "caller").map((call) => ({
            index: call.index,
            cells: columns.map((column) => (column ? call.cells[column.at] : null)),
            path: textIn(call, this.file),
            line: numberIn(call, this.line),
            showLabel: () => this.showLabel(call),
        }));
    }
}
