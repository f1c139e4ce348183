// Which columns of numbers a table shows, and how, so that it fits the page's width.

const TABLE_FONT = "13px system-ui, sans-serif"; // as in page.css
const PADDING_PIXELS = 17;
const SHORTENED_FROM = 10000;
const DROPPED_LAST = /^(DLm[rw]|Bcm|calls)$/; // these matter even where they are few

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
    const isShortened = isShort && column.kind === "count" && largest >= SHORTENED_FROM;
    const whole = isShortened ? "88.8M" : spell(largest);
    const cell = column.kind === "real" ? largest.toFixed(largest < 1 ? 6 : 3) : whole;
    const words = splitHeading(column.name).map((word) => measureCell(word, 600));
    return Math.max(measureCell(cell.replace(/\d/g, "8")), ...words);
}

/**
 * Until they fit, it drops the columns that are all zero, shortens the counts, and then drops those
 * that are smallest. It never drops `kept`.
 * @param {Column[]} columns @param {Row[]} rows @param {number} room @param {Column} [kept]
 * @returns {Fit}
 */
function fitColumns(columns, rows, room, kept) {
    const largest = new Map(columns.map((column) => [column, findLargest(rows, column)]));
    const sizeOf = (/** @type {Column} */ column) => largest.get(column) ?? 0;
    const isDear = (/** @type {Column} */ column) =>
        Number(sizeOf(column) > 0 && (column.kind !== "count" || DROPPED_LAST.test(column.name)));
    const fit = { columns, isShort: false };
    const widthOfColumn = (/** @type {Column} */ column) =>
        estimateWidth(column, sizeOf(column), fit.isShort);
    const fits = () => fit.columns.reduce((sum, column) => sum + widthOfColumn(column), 0) <= room;
    const spare = columns.filter((column) => column !== kept);
    for (const column of spare.sort((a, b) => isDear(a) - isDear(b) || sizeOf(a) - sizeOf(b))) {
        fit.isShort ||= sizeOf(column) > 0 && !fits();
        if (fit.columns.length > 1 && !fits())
            fit.columns = fit.columns.filter((each) => each !== column);
    }
    return fit;
}

/** @param {Column} column */
function showHeading(column) {
    return splitHeading(column.name).flatMap((word, at) => [at > 0 && make("wbr", {}), word]);
}

/** @param {Row} row @param {Column} column @param {boolean} isShort */
function makeNumberCell(row, column, isShort) {
    const value = row.cells[column.at];
    const className = value === 0 && column.kind !== "integer" ? "number zero" : "number";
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
