// The figures that the tool has plotted, over instructions or over seconds.

/** @typedef {"instructions" | "seconds"} Axis */

const AXIS_NAMES = {
    instructions: "instructions that the tool has counted",
    seconds: "seconds of the program's own time",
};

/** @param {Step[]} steps @param {Axis} axis @returns {Span[]} */
function listSpans(steps, axis) {
    let end = 0;
    return steps.map((step) => {
        const start = end;
        end += step[axis];
        const slices = step.last > step.first ? `slices ${step.first} to` : "slice";
        return {
            start,
            end,
            label: `${slices} ${step.last}: ${shorten(start)} to ${shorten(end)} ${axis}`,
        };
    });
}

/**
 * Figures whose names differ only in the first word have one unit, and share a chart.
 * @param {Plots} plots @param {Axis} axis
 */
function makePlotCharts(plots, axis) {
    const spans = listSpans(plots.steps, axis);
    const end = spans[spans.length - 1].end;
    const ticks = listTicks(0, end, 10).filter((tick) => tick.at <= end);
    const kinds = groupBy(plots.series, (series) => series.name.replace(/^\S+ /, ""));
    return [...kinds].map(([unit, series]) => {
        const up = series.length > 1 ? unit : series[0].name;
        return makeChart({ style: "steps", spans, ticks, across: AXIS_NAMES[axis], up, series });
    });
}

/** @returns {Child[]} */
function showPlots() {
    const plotted = model.processes.flatMap(({ name, plots }) =>
        plots && plots.series.length > 0 && plots.steps.length > 0 ? [{ name, plots }] : [],
    );
    if (plotted.length === 0) return [];
    const charts = make("div", {});
    const draw = (/** @type {string} */ choice) => {
        const axis = choice === "instructions" ? "instructions" : "seconds";
        const parts = plotted.flatMap(({ name, plots }) => [
            model.processCount > 1 && make("h3", {}, name),
            ...makePlotCharts(plots, axis),
        ]);
        fill(charts, ...parts);
    };
    const isCounted = plotted.every(({ plots }) =>
        plots.steps.some((step) => step.instructions > 0),
    );
    const axes = isCounted ? ["instructions", "seconds"] : ["seconds"];
    draw(axes[0]);
    return [
        make("h2", {}, "Over time"),
        isCounted && make("div", { className: "tools" }, makeChoice("Across", axes, axes[0], draw)),
        charts,
        model.isSerial && makeAside("Under -sp 0 the run is one slice, so no phases show."),
    ];
}
