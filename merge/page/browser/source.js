// One function's source, with the costs of each line and of the calls that it makes.

const NEIGHBOURS = 3;
const OPEN_FILES = 3;
const LINES_SHOWN = 150;
const COSTS_SHARE_OF_WIDTH = 0.42;

const FILE_STATES = {
    current: "",
    changed:
        "This file has changed since the program was built, so the costs may be beside the wrong lines.",
    missing: "This file was not found.",
    huge: "This file is too large, so only its start was read.",
};

/**
 * @typedef {Row & {file: number, line: number}} LineRow Its cells are those of the source's events.
 * @typedef {Row & {path: string, line: number, showLabel: () => Child[]}} CallRow Likewise.
 */

/** @param {SourceFile} file @param {number[]} lines */
function addNeighbours(file, lines) {
    const numbers = new Set(lines);
    for (const line of lines) {
        for (let near = line - NEIGHBOURS; near <= line + NEIGHBOURS; near++) {
            if (near in file.text) numbers.add(near);
        }
    }
    return [...numbers].sort((a, b) => a - b);
}

class SourceView {
    /**
     * @param {LineRow[]} lines @param {CallRow[]} calls @param {Column[]} events @param {Column} event
     * @param {number} width
     */
    constructor(lines, calls, events, event, width) {
        const rows = [...lines, ...calls];
        const used = events.filter((column) => column === event || findLargest(rows, column) > 0);
        this.lines = lines;
        this.calls = calls;
        this.event = event;
        this.fit = fitColumns(used, rows, width * COSTS_SHARE_OF_WIDTH, event);
        this.most = findLargest(lines, event) || 1;
    }

    /** @param {Row | undefined} row */
    makeCostCells(row) {
        return this.fit.columns.map((column) =>
            row ? makeNumberCell(row, column, this.fit.isShort) : make("td", {}),
        );
    }

    makeHead() {
        const headings = this.fit.columns.map((column) => {
            const ariaSort = column === this.event ? "other" : "none";
            return make("th", { className: "number", ariaSort }, ...showHeading(column));
        });
        const line = make("th", { className: "number" }, "line");
        return make("thead", {}, make("tr", {}, ...headings, line, make("th", {})));
    }

    /** Its tint tells its cost. @param {number} file @param {number} line @param {Row} [own] */
    makeLine(file, line, own) {
        const number = make("td", { className: "number line" }, String(line));
        const code = make("td", { className: "code" }, model.files[file].text[line]);
        const row = make("tr", {}, ...this.makeCostCells(own), number, code);
        row.dataset.place = `${file}/${line}`;
        row.style.setProperty("--heat", String(own ? numberIn(own, this.event) / this.most : 0));
        return row;
    }

    /** @param {CallRow} call */
    makeCall(call) {
        const cells = [...this.makeCostCells(call), make("td", {})];
        const label = make("td", { className: "text long" }, ...call.showLabel());
        return make("tr", { className: "call" }, ...cells, label);
    }

    /**
     * Of a long function, it has the `limit` costliest lines and calls, and the line `wanted`.
     * @param {LineRow[]} lines Of one file.
     * @param {number | undefined} wanted @param {number} limit @returns {HTMLElement}
     */
    makeListing(lines, wanted, limit) {
        const file = lines[0].file;
        const calls = this.calls.filter((call) => call.path === model.files[file].path);
        const ranked = [...lines, ...calls].sort(
            (a, b) => numberIn(b, this.event) - numberIn(a, this.event),
        );
        const kept = new Set(ranked.slice(0, limit));
        const costs = new Map(lines.map((row) => [row.line, row]));
        const sites = groupBy(
            calls.filter((call) => kept.has(call)),
            (call) => call.line,
        );
        const chosen = [...[...kept].map((row) => row.line), ...(wanted ? [wanted] : [])];
        const body = make("tbody", {});
        addNeighbours(model.files[file], chosen).forEach((line, index, numbers) => {
            const row = this.makeLine(file, line, costs.get(line));
            row.classList.toggle("after-gap", numbers[index - 1] < line - 1);
            body.append(row, ...(sites.get(line) ?? []).map((call) => this.makeCall(call)));
        });
        const onclick = () => element.replaceWith(this.makeListing(lines, wanted, 2 * limit));
        const rest = `These are the ${spell(limit)} costliest of ${spell(ranked.length)} lines and calls. `;
        const element = make(
            "div",
            { className: "wide" },
            make("table", { className: "listing" }, this.makeHead(), body),
            ranked.length > limit && makeAside(rest, make("button", { onclick }, "Show more")),
        );
        return element;
    }

    /** The costliest files come first. @param {number} wantedFile @param {number} wantedLine */
    show(wantedFile, wantedLine) {
        const sum = (/** @type {Row[]} */ rows) =>
            rows.reduce((all, row) => all + numberIn(row, this.event), 0);
        const files = [...groupBy(this.lines, (row) => row.file)];
        files.sort((a, b) => sum(b[1]) - sum(a[1]));
        return files.map(([file, lines], rank) => {
            const { path, state } = model.files[file];
            const cost = ` ${spell(sum(lines))} ${this.event.name}`;
            const summary = [path, make("span", { className: "aside" }, cost)];
            return makeDetails(summary, rank < OPEN_FILES || file === wantedFile, () => [
                state !== "current" && make("p", { className: "warning" }, FILE_STATES[state]),
                this.makeListing(lines, file === wantedFile ? wantedLine : undefined, LINES_SHOWN),
            ]);
        });
    }
}
