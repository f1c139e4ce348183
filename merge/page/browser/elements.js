// Elements, numbers and names. A string only ever becomes a text node.

/** @typedef {Node | string | false | null | undefined} Child */

/** @template {Element} E @param {E} element @param {Child[]} children */
function fill(element, ...children) {
    element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Partial<HTMLElementTagNameMap[T]>} properties @param {Child[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
function make(tag, properties, ...children) {
    const element = document.createElement(tag);
    Object.assign(element, properties);
    return fill(element, ...children);
}

/** @param {Child[]} children */
function makeAside(...children) {
    return make("p", { className: "aside" }, ...children);
}

/** @param {string | undefined} href @param {Node} child */
function makeLink(href, child) {
    return href ? make("a", { href }, child) : child;
}

/** @param {string} text @param {boolean} isOn @param {(isOn: boolean) => void} change */
function makeSwitch(text, isOn, change) {
    const box = make("input", { type: "checkbox", checked: isOn });
    box.addEventListener("change", () => change(box.checked));
    return make("label", {}, box, text);
}

/**
 * @param {string} text @param {string[]} choices @param {string} chosen
 * @param {(choice: string) => void} change
 */
function makeChoice(text, choices, chosen, change) {
    const select = make(
        "select",
        { name: text },
        ...choices.map((value) => make("option", { value }, value)),
    );
    select.value = chosen;
    select.addEventListener("change", () => {
        change(select.value);
        // It may have been drawn anew, and the arrow keys should go on working.
        if (!select.isConnected)
            document.getElementsByName(text)[0]?.focus({ preventScroll: true });
    });
    return make("label", {}, text, select);
}

/**
 * Its contents are made when it is first opened.
 * @param {Child[]} summary @param {boolean} open @param {() => Child[]} makeContents
 */
function makeDetails(summary, open, makeContents) {
    const details = make("details", { open }, make("summary", {}, ...summary));
    details.ontoggle = () => {
        if (details.open && details.childElementCount === 1)
            details.append(make("div", {}, ...makeContents()));
    };
    if (open) details.append(make("div", {}, ...makeContents()));
    return details;
}

const main = document.getElementsByTagName("main")[0];

/** One that is not on the page yet will most likely fill it. @param {Element} element */
function widthOf(element) {
    return element.clientWidth || main.clientWidth;
}

/** Calls `draw` when the element's width changes. @param {Element} element @param {() => void} draw */
function followWidth(element, draw) {
    let width = widthOf(element);
    new ResizeObserver(() => {
        if (element.clientWidth === width || element.clientWidth === 0) return;
        width = element.clientWidth;
        setTimeout(draw);
    }).observe(element);
}

const SHORT_NUMBERS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** Such as 1.23M. @param {number} number */
function shorten(number) {
    const units = ["", "K", "M", "G", "T", "P", "E"];
    let unit = 0;
    for (; Math.abs(number) >= 999.5 && unit + 1 < units.length; unit++) number /= 1000;
    return SHORT_NUMBERS.format(number) + units[unit];
}

/** @param {number} count */
function spell(count) {
    return count.toLocaleString("en");
}

/** @param {number} share */
function spellShare(share) {
    return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * Counts get a gap after each three digits, which is not copied with them.
 * @param {Kind} kind @param {Value} value @returns {Child[]}
 */
function showValue(kind, value) {
    if (value === null) return [];
    if (kind === "text") return [String(value)];
    const number = Number(value);
    if (kind === "real")
        return [
            number === 0 || Math.abs(number) >= 0.01 ? number.toFixed(3) : number.toPrecision(2),
        ];
    const [head, ...rest] = String(value).split(/(?=(?:\d{3})+$)/);
    return [head, ...rest.map((digits) => make("i", {}, digits))];
}

/** @param {string} path */
function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}
