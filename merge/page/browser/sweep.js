// A list of configurations as a chart: a figure against one of the options that vary.

const GEOMETRY = /^\d+,\d+,\d+$/;

/** Such as 8M for 8388608. @param {string} digits */
function spellSize(digits) {
    const units = ["", "K", "M", "G"];
    let size = Number(digits);
    let unit = 0;
    for (; size >= 1024 && size % 1024 === 0 && unit + 1 < units.length; unit++) size /= 1024;
    return size + units[unit];
}

/** As the user would give it. @param {string} value */
function spellSetting(value) {
    return GEOMETRY.test(value) ? value.replace(/\d+/g, spellSize) : value || "none";
}

/** Geometries go by their numbers, and the rest as they were given. @param {Table} table @param {Column} option */
function listSettings(table, option) {
    const values = [...new Set(table.rows.map((row) => textIn(row, option)))];
    const areSizes = values.every((value) => value === "" || GEOMETRY.test(value));
    if (areSizes) values.sort(new Intl.Collator("en", { numeric: true }).compare);
    return { values, areSizes };
}

/**
 * It has a series for each combination of the other options.
 * @param {Table} table @param {Column[]} options @param {Column} option @param {Column} figure
 */
function makeSweepChart(table, options, option, figure) {
    const { values, areSizes } = listSettings(table, option);
    const others = options.filter((each) => each !== option);
    const groups = groupBy(table.rows, (row) =>
        others.map((each) => `-${each.name} ${spellSetting(textIn(row, each))}`).join(" "),
    );
    const series = [...groups].map(([name, rows]) => ({
        name: name || figure.name,
        values: values.map((value) => {
            const row = rows.find((each) => textIn(each, option) === value);
            return row && row.cells[figure.at] !== null ? numberIn(row, figure) : null;
        }),
    }));
    const labels = values.map(spellSetting);
    return makeChart({
        style: areSizes ? "lines" : "bars",
        spans: labels.map((label, at) => ({
            start: at,
            end: at + 1,
            label: `-${option.name} ${label}`,
        })),
        ticks: labels.map((label, at) => ({ at: at + 0.5, label })),
        across: `-${option.name}`,
        up: figure.name
            .replace(/^([^_]+)_mpki$/, "$1 misses in 1,000 instructions")
            .replace(/_weighted_mpki$/, "$& (an estimate)"),
        series,
    });
}

/** The misses of the option's own level, or else the last level's. @param {Table} table @param {Column} option */
function chooseFigure(table, option) {
    const names = [option.name, "LL"].flatMap((level) => [
        `${level}_weighted_mpki`,
        `${level}_mpki`,
    ]);
    return names.map((name) => findColumn(table, name)).find(Boolean);
}

/** The chart, and the table without the options that all rows share. @param {Table} table @returns {Child[]} */
function showSweep(table) {
    const options = table.columns.filter(
        (column) => column.kind === "text" && listSettings(table, column).values.length > 1,
    );
    const figures = table.columns.filter((column) => column.kind !== "text" && column.group === "");
    if (options.length === 0 || figures.length === 0) return [new TableView(table).element];
    const element = make("div", { className: "sweep" });
    const names = (/** @type {Column[]} */ columns) => columns.map((column) => column.name);
    /** @param {Column} option @param {Column} figure */
    const draw = (option, figure = chooseFigure(table, option) ?? figures[0]) => {
        const tools = [
            makeChoice("Show", names(figures), figure.name, (name) =>
                draw(option, findColumn(table, name)),
            ),
            makeChoice("against", names(options), option.name, (name) =>
                draw(findColumn(table, name) ?? option),
            ),
        ];
        const chart = makeSweepChart(table, options, option, figure);
        fill(element, make("div", { className: "tools" }, ...tools), chart);
    };
    const count = (/** @type {Column} */ option) => listSettings(table, option).values.length;
    draw(options.reduce((best, option) => (count(option) > count(best) ? option : best)));
    const columns = table.columns.filter(
        (column) => column.kind !== "text" || options.includes(column),
    );
    return [element, new TableView({ ...table, columns }).element];
}
