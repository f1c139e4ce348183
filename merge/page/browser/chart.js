// A chart with a legend, in which a click hides a series or brings it back.

const CHART = { height: 260, left: 64, right: 28, top: 12, bottom: 46 };
// A sliver, such as the cold start before an execve, may run off the top, and not flatten the rest.
const NARROWEST_SCALED = 1 / 5000;
const INKS = [
    "#3a7cc4",
    "#e0801a",
    "#2a9d6f",
    "#d1495b",
    "#8a63c9",
    "#a0763c",
    "#d36fb0",
    "#6b7a88",
];

/**
 * @typedef {{start: number, end: number, label: string}} Span Where one value of each series lies.
 * @typedef {{at: number, label: string}} Tick
 * @typedef {object} Chart
 * @property {"steps" | "lines" | "bars"} style
 * @property {Span[]} spans In order, from 0.
 * @property {Tick[]} ticks
 * @property {string} across
 * @property {string} up
 * @property {Series[]} series
 * @typedef {{x: (at: number) => number, y: (value: number) => number}} Scale
 */

/**
 * @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function makeShape(tag, attributes, ...children) {
    const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
    return fill(shape, ...children);
}

/**
 * Multiples of 1, 2 or 5 times a power of ten, which enclose the range.
 * @param {number} low @param {number} high @param {number} most @returns {Tick[]}
 */
function listTicks(low, high, most) {
    const least = (high - low || 1) / most;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => least <= factor * power) ?? 10);
    const first = Math.floor(low / step);
    const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
    const places = Array.from({ length }, (_, index) => (first + index) * step);
    return places.map((at) => ({ at, label: shorten(at) }));
}

/** @param {Chart} chart @param {Tick[]} levels @param {Scale} scale @param {number} width */
function drawAxes(chart, levels, scale, width) {
    const floor = CHART.height - CHART.bottom;
    const right = width - CHART.right;
    const longest = Math.max(...chart.ticks.map((tick) => tick.label.length));
    const stride = Math.ceil((chart.ticks.length * (longest + 1) * 7) / (right - CHART.left));
    const ticks = chart.ticks.filter((_, index) => index % stride === 0);
    const middle = { class: "middle" };
    const turned = `translate(12 ${(CHART.top + floor) / 2}) rotate(-90)`;
    return [
        ...levels.flatMap(({ at, label }) => [
            makeShape("path", { class: "grid", d: `M${CHART.left} ${scale.y(at)}H${right}` }),
            makeShape("text", { class: "end", x: CHART.left - 8, y: scale.y(at) + 4 }, label),
        ]),
        ...ticks.flatMap(({ at, label }) => [
            makeShape("path", { class: "grid", d: `M${scale.x(at)} ${floor}v5` }),
            makeShape("text", { ...middle, x: scale.x(at), y: floor + 19 }, label),
        ]),
        makeShape("text", { ...middle, x: (CHART.left + right) / 2, y: floor + 40 }, chart.across),
        makeShape("text", { ...middle, transform: turned }, chart.up),
    ];
}

/**
 * @param {Chart} chart @param {Series} series @param {Series[]} shown @param {Scale} scale
 */
function drawSeries(chart, series, shown, scale) {
    const number = chart.series.indexOf(series);
    const ink = INKS[number % INKS.length];
    const marks = [];
    let path = "";
    for (const [index, value] of series.values.entries()) {
        if (value === null) continue;
        const start = scale.x(chart.spans[index].start);
        const width = scale.x(chart.spans[index].end) - start;
        const y = Math.max(scale.y(value), 0);
        const move = (series.values[index - 1] ?? null) === null ? "M" : "L";
        if (chart.style === "steps") {
            path += `${move}${start} ${y}h${Math.max(width, 1)}`;
        } else if (chart.style === "lines") {
            path += `${move}${start + width / 2} ${y}`;
            marks.push(makeShape("circle", { cx: start + width / 2, cy: y, r: 4, fill: ink }));
        } else {
            const each = Math.min((0.8 * width) / shown.length, 80);
            const x = start + width / 2 + each * (shown.indexOf(series) - shown.length / 2);
            marks.push(
                makeShape("path", { d: `M${x} ${y}h${0.9 * each}V${scale.y(0)}H${x}z`, fill: ink }),
            );
        }
    }
    const dashes = number < INKS.length ? "none" : "6 4";
    const line = makeShape("path", {
        class: "line",
        d: path,
        stroke: ink,
        "stroke-dasharray": dashes,
    });
    return makeShape("g", { class: "series" }, line, ...marks);
}

/**
 * An unseen strip over each span, whose tip has the values there.
 * @param {Chart} chart @param {Series[]} shown @param {Scale} scale
 */
function drawTips(chart, shown, scale) {
    return chart.spans.map((span, index) => {
        const lines = shown.flatMap(({ name, values }) => {
            const value = values[index];
            return value === null ? [] : [`${name}: ${shorten(value)}`];
        });
        const x = scale.x(span.start);
        const height = CHART.height - CHART.top - CHART.bottom;
        const place = { x, y: CHART.top, width: scale.x(span.end) - x, height };
        const tip = makeShape("title", {}, [span.label, ...lines].join("\n"));
        return makeShape("rect", { class: "tip", ...place }, tip);
    });
}

/** @param {Chart} chart @param {Series[]} shown @param {number} width */
function drawChart(chart, shown, width) {
    const end = chart.spans[chart.spans.length - 1].end || 1;
    const isWide = chart.spans.map((span) => span.end - span.start >= end * NARROWEST_SCALED);
    const values = shown.flatMap((series) =>
        series.values.filter((_, at) => isWide[at]).map(Number),
    );
    const levels = listTicks(Math.min(0, ...values), Math.max(0, ...values), 5);
    const low = levels[0].at;
    const high = levels[levels.length - 1].at;
    /** @type {Scale} */
    const scale = {
        x: (at) => CHART.left + ((width - CHART.left - CHART.right) * at) / end,
        y: (value) =>
            CHART.top + ((CHART.height - CHART.top - CHART.bottom) * (high - value)) / (high - low),
    };
    return makeShape(
        "svg",
        { viewBox: `0 0 ${width} ${CHART.height}`, role: "img", "aria-label": chart.up },
        ...drawAxes(chart, levels, scale, width),
        ...shown.map((series) => drawSeries(chart, series, shown, scale)),
        ...drawTips(chart, shown, scale),
    );
}

/** @param {Chart} chart */
function makeChart(chart) {
    const hidden = new Set();
    const drawing = make("div", {});
    const draw = () => {
        const shown = chart.series.filter((series) => !hidden.has(series));
        fill(drawing, drawChart(chart, shown, widthOf(drawing)));
    };
    const keys = chart.series.map((series, number) => {
        const key = make("button", { className: "key", ariaPressed: "true" }, series.name);
        key.style.setProperty("--ink", INKS[number % INKS.length]);
        key.onclick = () => {
            if (!hidden.delete(series)) hidden.add(series);
            key.ariaPressed = String(!hidden.has(series));
            draw();
        };
        return key;
    });
    draw();
    followWidth(drawing, draw);
    return make("figure", {}, make("figcaption", { className: "legend" }, ...keys), drawing);
}
