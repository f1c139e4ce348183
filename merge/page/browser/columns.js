// Which columns of numbers a table shows, and how, so that it fits the page's width.

const TABLE_FONT = "13px system-ui, sans-serif"; // as in page.css
const PADDING_PIXELS = 17;
const SHORTENED_FROM = 10000;
const DROPPED_LAST = /^DLm[rw]$/; // few, but the dearest

const ruler = document.createElement("canvas").getContext("2d");

/** The width of a cell with this text. @param {string} text */
function measureCell(text, weight = 400) {
    if (ruler) ruler.font = `${weight} ${TABLE_FONT}`;
    return PADDING_PIXELS + (ruler?.measureText(text).width ?? 0);
}

/** @typedef {{columns: Column[], isShort: boolean}} Fit */

/** @param {Row[]} rows @param {Column} column */
function findLargest(rows, column) {
    return rows.reduce((most, row) => Math.max(most, Math.abs(numberIn(row, column))), 0);
}

/** A heading breaks after each underscore. @param {string} name */
function splitHeading(name) {
    return name.split(/(?<=[_ ])/);
}

/** @param {Column} column @param {number} largest @param {boolean} isShort */
function estimateWidth(column, largest, isShort) {
    const count = isShort && largest >= SHORTENED_FROM ? "88.8M" : spell(largest);
    const cell = column.kind === "count" ? count : largest.toFixed(largest < 1 ? 6 : 3);
    const words = splitHeading(column.name).map((word) => measureCell(word, 600));
    return Math.max(measureCell(cell.replace(/\d/g, "8")), ...words);
}

/**
 * Takes exact numbers if they fit, and otherwise short ones. Then it drops the counts that are
 * smallest, but never `kept`.
 * @param {Column[]} columns @param {Row[]} rows @param {number} room @param {Column} [kept]
 * @returns {Fit}
 */
function fitColumns(columns, rows, room, kept) {
    const largest = new Map(columns.map((column) => [column, findLargest(rows, column)]));
    const sizeOf = (/** @type {Column} */ column) => largest.get(column) ?? 0;
    const fits = (/** @type {boolean} */ isShort) =>
        columns.reduce((sum, each) => sum + estimateWidth(each, sizeOf(each), isShort), 0) <= room;
    const isShort = !fits(false);
    const spare = columns.filter((column) => column !== kept);
    const isDear = (/** @type {Column} */ each) =>
        Number(each.kind === "real" || DROPPED_LAST.test(each.name));
    spare.sort((a, b) => isDear(a) - isDear(b) || sizeOf(a) - sizeOf(b));
    for (const column of spare) {
        if (columns.length > 1 && !fits(isShort))
            columns = columns.filter((each) => each !== column);
    }
    return { columns, isShort };
}

/** @param {Column} column */
function showHeading(column) {
    return splitHeading(column.name).flatMap((word, at) => [at > 0 && make("wbr", {}), word]);
}

/** @param {Row} row @param {Column} column @param {boolean} isShort */
function makeNumberCell(row, column, isShort) {
    const value = row.cells[column.at];
    const className = value === 0 ? "number zero" : "number";
    if (isShort && column.kind === "count" && value !== null && Number(value) >= SHORTENED_FROM)
        return make(
            "td",
            { className, title: BigInt(value).toLocaleString("en") },
            shorten(Number(value)),
        );
    return make("td", { className }, ...showValue(column.kind, value));
}

/** The row's share of the column's total, over a bar. @param {Row} row @param {Column} column */
function makeShareCell(row, column) {
    const share = numberIn(row, column) / (column.total || Infinity);
    const cell = make("td", { className: "number share" }, share > 0 && spellShare(share));
    cell.style.setProperty("--share", `${Math.min(100 * share, 100)}%`);
    return cell;
}
