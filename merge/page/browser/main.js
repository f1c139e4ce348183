// Puts the tool's report on the page. Any list is a table, and some that the bundled tools make get more.

/** @param {Group} group */
function showFigures(group) {
    const figures = group.figures.map(({ name, kind, value }) =>
        make(
            "div",
            {},
            make("dt", {}, name),
            make("dd", {}, ...showValue(kind, readValue(kind, value))),
        ),
    );
    return figures.length > 0 && make("dl", { className: "figures" }, ...figures);
}

/** @param {Part} part @param {Group} owner @returns {Child[]} */
function showPart(part, owner) {
    if (!part.table) return part.group ? showGroup(part.group) : [];
    const table = readTable(part.table, owner);
    return part.name === "configurations" ? showSweep(table) : [new TableView(table).element];
}

/** @param {Group} group @returns {Child[]} */
function showGroup(group) {
    const parts = group.parts.map((part) =>
        makeDetails([part.name], part.isOpen, () => showPart(part, group)),
    );
    return [showFigures(group), ...parts];
}

/** @param {Group} results @param {string} name */
function findList(results, name) {
    return results.parts.find((part) => part.name === name)?.table;
}

/** Another tool may mean something else by these names. @param {Group} results */
function findFunctions(results) {
    const list = findList(results, "functions");
    const table = list && readTable(list, results);
    if (!table || !findColumn(table, "function") || listEvents(table, list.source).length === 0)
        return undefined;
    const callList = findList(results, "calls");
    const calls = callList && readTable(callList, results, true);
    return new FunctionsView(table, list.source, calls && findColumn(calls, "callee") && calls);
}

/** @param {Part} part @param {Group} results @param {FunctionsView} functions @returns {Child[]} */
function showBesideFunctions(part, results, functions) {
    const { calls, event } = functions;
    if (part.name === "functions") return functions.show();
    if (part.name === "calls" && calls) return [calls.makeTable(calls.table.rows, event)];
    if (part.name !== "data" || !part.table) return showPart(part, results);
    const table = readTable(part.table, results);
    return [new TableView(table, { rowsShown: 15, sorted: findColumn(table, event.name) }).element];
}

/** A sole configuration only repeats the figures. @param {Group} results @param {FunctionsView} [functions] */
function showResults(results, functions) {
    const parts = results.parts.filter(
        (part) => part.name !== "configurations" || part.table?.rows.length !== 1,
    );
    return parts.flatMap((part) => [
        make("h2", {}, part.name.charAt(0).toUpperCase() + part.name.slice(1).replaceAll("_", " ")),
        ...(functions ? showBesideFunctions(part, results, functions) : showPart(part, results)),
    ]);
}

/** @returns {Child[]} */
function showProcesses() {
    if (model.processCount < 2) return [];
    const rest = model.processCount - model.processes.length;
    const list = model.processes.map(({ name, command, results }, rank) =>
        makeDetails([name], rank === 0 && !model.results, () => [
            makeAside(command?.join(" ")),
            ...(results ? showGroup(results) : []),
        ]),
    );
    return [
        make("h2", {}, "Processes"),
        ...list,
        rest > 0 && makeAside(`and ${spell(rest)} shorter ones, which -json lists`),
    ];
}

/** A section may be drawn anew, so a link finds its heading by name. */
function showNavigation() {
    const list = () => [...document.querySelectorAll("h2")];
    return list().map(({ textContent: name }) => {
        const onclick = () =>
            list()
                .find((heading) => heading.textContent === name)
                ?.scrollIntoView();
        return make("button", { onclick }, name);
    });
}

const functionsView = model.results && findFunctions(model.results);
fill(
    main,
    ...(model.results ? showResults(model.results, functionsView) : []),
    ...showProcesses(),
    ...showPlots(),
);
fill(document.getElementsByTagName("nav")[0], ...showNavigation());
functionsView?.followAddress();
