// A table that can be sorted and searched. Only the rows that are asked for become elements.

const MORE_ROWS = 100;
const ARROW_PIXELS = 14;
const UNWRAPPED_PIXELS = 240;
const ROWS_WITHOUT_TOOLS = 5;

/**
 * @typedef {object} TableOptions
 * @property {number} [rowsShown]
 * @property {boolean} [foldsOnly] At first, it does not show folded names whole beneath their rows.
 * @property {Column} [sorted] Otherwise the rows keep the tool's order.
 * @property {(row: Row, column: Column) => string | undefined} [findLink]
 * @property {(column: Column) => void} [onSort]
 */

/** @param {Value} a @param {Value} b */
function compareValues(a, b) {
    if (a === null || b === null) return Number(b === null) - Number(a === null);
    return a < b ? -1 : a > b ? 1 : 0;
}

/** @param {Group} rest @param {boolean} isOpen */
function showRest(rest, isOpen) {
    const names = rest.parts.map((part) => part.name).join(", ") || "more";
    const isOnePart = rest.parts.length === 1 && rest.figures.length === 0;
    return makeDetails([names], isOpen, () =>
        isOnePart ? showPart(rest.parts[0], rest) : showGroup(rest),
    );
}

class TableView {
    /** @param {Table} table @param {TableOptions} options */
    constructor(table, options = {}) {
        this.table = table;
        this.options = options;
        this.limit = options.rowsShown ?? 20;
        this.sorted = options.sorted;
        this.isDescending = true;
        this.query = "";
        this.wantsExact = false;
        this.showsWhole = !options.foldsOnly;
        this.wholeSwitch = makeSwitch("whole names", this.showsWhole, (isOn) => {
            this.showsWhole = isOn;
            this.draw();
        });
        /** The numbers that the user has chosen to see. @type {Set<Column> | undefined} */
        this.chosen = undefined;
        /** Each row's texts in lower case, once there is a search. @type {Map<Row, string>} */
        this.searched = new Map();
        this.numbers = table.columns.filter((column) => column.kind !== "text");
        const images = new Set(table.columns.map((column) => this.findImage(column)));
        this.texts = table.columns.filter((each) => each.kind === "text" && !images.has(each));
        this.group = this.sorted?.group ?? this.numbers[0]?.group ?? "";
        this.rows = table.rows;
        this.picker = make("div", { className: "picker" });
        this.pickerLabel = make("summary", {});
        this.body = make("div", { className: "wide" });
        this.foot = make("p", { className: "aside" });
        this.element = make("div", { className: "table" }, this.makeTools(), this.body, this.foot);
        followWidth(this.body, () => this.draw());
        this.select();
    }

    /** A function's or a variable's image goes in its cell. @param {Column} column */
    findImage(column) {
        return findColumn(
            this.table,
            ["function", "name"].includes(column.name) ? "image" : `${column.name}_image`,
        );
    }

    makeTools() {
        const search = make("input", {
            type: "search",
            placeholder: "Search",
            ariaLabel: "Search",
        });
        search.oninput = () => {
            this.query = search.value;
            this.select();
        };
        const groups = [...new Set(this.numbers.map((column) => column.group))];
        const own = groups.includes("inclusive") ? "self" : "main";
        return make(
            "div",
            { className: "tools" },
            this.texts.length > 0 && this.table.rows.length > ROWS_WITHOUT_TOOLS && search,
            groups.length > 1 &&
                makeChoice(
                    "Costs",
                    groups.map((group) => group || own),
                    this.group || own,
                    (choice) => this.showGroup(choice === own ? "" : choice),
                ),
            this.wholeSwitch,
            this.numbers.length > 2 && make("details", {}, this.pickerLabel, this.picker),
        );
    }

    /** @param {string} group */
    showGroup(group) {
        const name = this.sorted?.name ?? "";
        this.group = group;
        this.chosen = undefined;
        const first = this.numbers.find((column) => column.group === group);
        this.sortBy(findColumn(this.table, name, group) ?? first ?? this.numbers[0], true);
    }

    /** @param {Column} column @param {boolean} isDescending */
    sortBy(column, isDescending) {
        this.sorted = column;
        this.isDescending = isDescending;
        this.select();
        this.options.onSort?.(column);
    }

    /** @param {Row} row */
    findText(row) {
        const text =
            this.searched.get(row) ??
            row.cells
                .filter((cell) => typeof cell === "string")
                .join("\n")
                .toLowerCase();
        this.searched.set(row, text);
        return text;
    }

    /** Finds the rows that have every word of the search, in order. */
    select() {
        const words = this.query.toLowerCase().match(/\S+/g) ?? [];
        this.rows = this.table.rows.filter((row) =>
            words.every((word) => this.findText(row).includes(word)),
        );
        const at = this.sorted?.at;
        const sign = this.isDescending ? -1 : 1;
        if (at !== undefined)
            this.rows.sort((a, b) => sign * compareValues(a.cells[at], b.cells[at]));
        this.draw();
    }

    /** Those of the chosen group, and those of no group that it lacks. */
    listNumbers() {
        return this.numbers.filter(
            (column) =>
                column.group === this.group ||
                (column.group === "" && !findColumn(this.table, column.name, this.group)),
        );
    }

    /** With its image. @param {Row} row @param {Column} column */
    spellCell(row, column) {
        return `${textIn(row, column)}  ${baseName(textIn(row, this.findImage(column)))}`;
    }

    /** Long texts wrap, and share a part of the width. @param {number} width */
    findTextWidth(width) {
        const sample = [this.table.rows, this.rows].flatMap((rows) => rows.slice(0, this.limit));
        const widths = this.texts.map((column) =>
            sample.reduce(
                (most, row) => Math.max(most, measureCell(this.spellCell(row, column))),
                measureCell(column.name, 600),
            ),
        );
        const longCount = widths.filter((each) => each > UNWRAPPED_PIXELS).length;
        const most = width * (longCount > 1 ? 0.26 : 0.36);
        return widths.reduce((sum, each) => sum + (each > UNWRAPPED_PIXELS ? most : each), 0);
    }

    /** @returns {Fit} */
    fit() {
        const width = widthOf(this.body);
        const share = this.sorted?.total
            ? Math.max(measureCell("100.00%"), estimateWidth(this.sorted, 0, true))
            : 0;
        const room = width - this.findTextWidth(width) - share - ARROW_PIXELS;
        const wanted = this.listNumbers().filter((column) => this.chosen?.has(column) ?? true);
        const fit = fitColumns(wanted, this.table.rows, room, this.sorted);
        return {
            columns: this.chosen ? wanted : fit.columns,
            isShort: fit.isShort && !this.wantsExact,
        };
    }

    /** @param {Fit} fit */
    drawPicker(fit) {
        const all = this.listNumbers();
        this.pickerLabel.textContent =
            fit.columns.length < all.length
                ? `${fit.columns.length} of ${all.length} columns`
                : "columns";
        const isWhole = fit.columns.length === all.length && !fit.isShort && !this.wantsExact;
        this.pickerLabel.hidden = isWhole && this.table.rows.length <= ROWS_WITHOUT_TOOLS;
        const boxes = all.map((column) =>
            makeSwitch(column.name, fit.columns.includes(column), (isOn) => {
                this.chosen = new Set(fit.columns);
                this.chosen[isOn ? "add" : "delete"](column);
                this.draw();
            }),
        );
        const exact = makeSwitch("exact numbers", !fit.isShort, (isOn) => {
            this.wantsExact = isOn;
            this.draw();
        });
        fill(this.picker, ...boxes, (fit.isShort || this.wantsExact) && exact);
    }

    /** @param {Column} column */
    makeHeading(column) {
        const isSorted = column === this.sorted;
        const isText = column.kind === "text";
        const onclick = () => this.sortBy(column, isSorted ? !this.isDescending : !isText);
        const ariaSort = !isSorted ? "none" : this.isDescending ? "descending" : "ascending";
        const button = make("button", { onclick }, ...showHeading(column));
        return make("th", { className: isText ? "text" : "number", ariaSort }, button);
    }

    /** @param {Row} row @param {Column} column */
    makeTextCell(row, column) {
        const text = textIn(row, column);
        const href = this.options.findLink?.(row, column);
        const image = textIn(row, this.findImage(column));
        const shown = column.name === "source" ? make("code", {}, text) : showFoldedName(text);
        const className =
            measureCell(this.spellCell(row, column)) > UNWRAPPED_PIXELS ? "text long" : "text";
        return make(
            "td",
            { className },
            makeLink(href, shown),
            image && " ",
            image && make("span", { className: "image", title: image }, baseName(image)),
        );
    }

    /** @param {Row} row @param {Fit} fit @param {Column | undefined} shared */
    makeRows(row, fit, shared) {
        const cells = [
            ...this.texts.map((column) => this.makeTextCell(row, column)),
            ...fit.columns.map((column) => makeNumberCell(row, column, fit.isShort)),
        ];
        if (shared) cells.splice(this.texts.length, 0, makeShareCell(row, shared));
        const folded = cells.flatMap((cell) => cell.querySelector(".name[title]") ?? []);
        const whole = folded.map((name) =>
            make("p", { className: "whole" }, name.getAttribute("title")),
        );
        const beneath = [
            ...(this.showsWhole ? whole : []),
            ...(row.rest ? [showRest(row.rest, row.index === 0)] : []),
        ];
        if (beneath.length === 0) return [make("tr", {}, ...cells)];
        return [
            make("tr", { className: "continued" }, ...cells),
            make(
                "tr",
                { className: "beneath" },
                make("td", { colSpan: cells.length || 1 }, ...beneath),
            ),
        ];
    }

    drawFoot() {
        const count = this.rows.length;
        const all = this.table.rows.length;
        const onclick = () => {
            this.limit += MORE_ROWS;
            this.draw();
        };
        fill(
            this.foot,
            count < all && `${spell(count)} of ${spell(all)} rows match. `,
            count > this.limit && `The first ${spell(this.limit)} of ${spell(count)} are shown. `,
            count > this.limit && make("button", { onclick }, "Show more"),
            this.table.omitted > 0 && ` -json lists ${spell(this.table.omitted)} more.`,
        );
    }

    draw() {
        const fit = this.fit();
        const shared = this.sorted?.total ? this.sorted : undefined;
        const head = make(
            "tr",
            {},
            ...this.texts.map((column) => this.makeHeading(column)),
            shared && make("th", { className: "number" }, "% of ", ...showHeading(shared)),
            ...fit.columns.map((column) => this.makeHeading(column)),
        );
        const rows = this.rows
            .slice(0, this.limit)
            .flatMap((row) => this.makeRows(row, fit, shared));
        const hadFocus = this.body.contains(document.activeElement);
        fill(this.body, make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows)));
        if (hadFocus)
            head.querySelector(/** @type {"button"} */ ("[aria-sort$=ing] button"))?.focus();
        this.wholeSwitch.hidden = !this.body.querySelector(".name[title]");
        this.drawPicker(fit);
        this.drawFoot();
    }
}
