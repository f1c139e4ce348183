// The list of functions, the costliest lines, and one function with its callers, callees and source.
// The address of the page says which that is, as #function/ROW or #function/ROW/FILE/LINE.

const NO_LINES =
    "The page has no lines of this function: it was built without -g, or costs too little. " +
    "The file of -o has all lines.";

/**
 * The counts that functions divide among them, as the columns of lines and their calls.
 * @param {Table} table @param {Source | undefined} source @returns {Column[]}
 */
function listEvents(table, source) {
    return table.columns
        .filter(
            ({ name, group, total }) =>
                !group && total !== undefined && (!source || source.events.includes(name)),
        )
        .map((column, at) => ({ ...column, at }));
}

/** In a cache simulation the commonest kind of miss, and otherwise the first. @param {Column[]} events */
function chooseEvent(events) {
    const misses = events.filter((column) => /^[DI]1m[rw]$/.test(column.name));
    return misses.sort((a, b) => Number(b.total) - Number(a.total))[0] ?? events[0];
}

class FunctionsView {
    /** @param {Table} table @param {Source | undefined} source @param {Table | undefined} calls */
    constructor(table, source, calls) {
        this.table = table;
        this.source = source ?? { events: [], lines: {} };
        this.calls = calls && new CallsView(calls, (name) => this.findLink(name));
        this.name = findColumn(table, "function");
        this.image = findColumn(table, "image");
        this.byName = groupBy(table.rows, (row) => textIn(row, this.name));
        this.events = listEvents(table, source);
        this.event = chooseEvent(this.events);
        this.current = table.rows[0];
        this.detail = make("section", {});
        this.hotLines = make("section", {});
        followWidth(this.detail, () => this.drawDetail());
        addEventListener("hashchange", () => this.followAddress());
        addEventListener("click", ({ target }) => {
            const link = target instanceof Element ? target.closest("a") : null;
            if (link?.hash === location.hash) this.followAddress();
        });
    }

    /** @param {string} name */
    showEvent(name) {
        const event = this.events.find((column) => column.name === name);
        if (!event || event === this.event) return;
        this.event = event;
        this.drawDetail();
        this.drawHotLines();
    }

    /** @param {FunctionName} wanted */
    listNamesakes({ name, image }) {
        return this.byName.get(name)?.filter((row) => textIn(row, this.image) === image) ?? [];
    }

    /** @param {FunctionName} name */
    findLink(name) {
        const [row] = this.listNamesakes(name);
        return row && `#function/${row.index}`;
    }

    /** @param {Line} line @returns {Value[]} */
    listCosts(line) {
        return this.events.map((event) => line.costs[this.source.events.indexOf(event.name)]);
    }

    /** @param {FunctionName} name @returns {Child[]} */
    showCalls(name) {
        if (!this.calls) return [];
        const count = this.listNamesakes(name).length;
        return [
            count > 1 &&
                makeAside(`${count} functions have this name. These calls are of them all.`),
            ...this.calls.showNeighbours("Called by", name, "callee", this.event),
            ...this.calls.showNeighbours("It calls", name, "caller", this.event),
        ];
    }

    /** @param {FunctionName} name @param {number} file @param {number} line @returns {Child[]} */
    showLines(name, file, line) {
        const lines = this.source.lines[this.current.index];
        if (!lines) return [makeAside(NO_LINES)];
        const rows = lines.map((each, index) => ({ ...each, index, cells: this.listCosts(each) }));
        const calls = this.calls?.listCallRows(name, this.events) ?? [];
        const view = new SourceView(rows, calls, this.events, this.event, widthOf(this.detail));
        return [make("h3", {}, "Source"), ...view.show(file, line)];
    }

    /** @param {string} group */
    showShare(group) {
        const column = findColumn(this.table, this.event.name, group);
        if (!column || this.current.cells[column.at] === null) return null;
        const count = numberIn(this.current, column);
        const share = spellShare(count / (this.event.total || Infinity));
        return make("span", {}, `${group || "self"}: ${spell(count)} (${share})`);
    }

    /** Returns the line that the address names, if any. */
    drawDetail() {
        const [, , file, line] = location.hash.split("/").map(Number);
        const name = {
            name: textIn(this.current, this.name),
            image: textIn(this.current, this.image),
        };
        const events = this.events.map((event) => event.name);
        const tools = [
            makeChoice("Event", events, this.event.name, (event) => this.showEvent(event)),
            this.showShare(""),
            this.showShare("inclusive"),
            make("span", { className: "aside" }, name.image),
        ];
        fill(
            this.detail,
            make("h2", {}, "Chosen function"),
            make("p", { className: "title" }, showName(name.name)),
            make("div", { className: "tools" }, ...tools),
            ...this.showCalls(name),
            ...this.showLines(name, file, line),
        );
        const marked = this.detail.querySelector(`[data-place="${file}/${line}"]`);
        marked?.classList.add("marked");
        return marked;
    }

    followAddress() {
        const [kind, index] = location.hash.split("/");
        const row = this.table.rows[Number(index)];
        if (kind !== "#function" || !row) return;
        this.current = row;
        const marked = this.drawDetail();
        (marked ?? this.detail).scrollIntoView({ block: marked ? "center" : "start" });
    }

    /** A changed file's text is shown only beneath its warning. @param {Line} line @param {Row} owner */
    listLineCells(line, owner) {
        const file = model.files[line.file];
        const text = file.state === "changed" ? "" : (file.text[line.line] ?? "").trim();
        const place = `${baseName(file.path)}:${line.line}`;
        return [...this.listCosts(line), place, text, textIn(owner, this.name)];
    }

    drawHotLines() {
        const owners = Object.keys(this.source.lines).map(Number);
        const all = owners.flatMap((owner) =>
            this.source.lines[owner].map((line) => ({ owner, line })),
        );
        if (all.length === 0) return;
        const rows = all.map(({ owner, line }, index) => ({
            index,
            cells: this.listLineCells(line, this.table.rows[owner]),
        }));
        const columns = [...this.events];
        for (const name of ["line", "source", "function"])
            columns.push({ name, group: "", kind: "text", at: columns.length });
        /** @type {TableOptions["findLink"]} */
        const findLink = (row, column) => {
            const { owner, line } = all[row.index];
            return column.name === "line"
                ? `#function/${owner}/${line.file}/${line.line}`
                : undefined;
        };
        const options = { rowsShown: 10, foldsOnly: true, sorted: this.event, findLink };
        fill(
            this.hotLines,
            make("h2", {}, "Lines"),
            makeAside(
                `Of the ${owners.length} costliest functions that have any. This page holds their source.`,
            ),
            new TableView({ columns, rows, omitted: 0 }, options).element,
        );
    }

    /** A table shows the shares of any column, so a tool's own are left out. @returns {Child[]} */
    show() {
        const columns = this.table.columns.filter((column) => column.name !== "percent");
        /** @type {TableOptions} */
        const options = {
            rowsShown: 15,
            sorted: findColumn(this.table, this.event.name),
            findLink: (row) => `#function/${row.index}`,
            onSort: (column) => this.showEvent(column.name),
        };
        const view = new TableView({ ...this.table, columns }, options);
        this.current = view.rows[0];
        this.drawDetail();
        this.drawHotLines();
        return [view.element, this.detail, this.hotLines];
    }
}
