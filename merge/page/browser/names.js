// Functions' names, which templates can make thousands of letters long.

const UNFOLDED_NAME_LETTERS = 110;
const UNFOLDED_PIECE_LETTERS = 30;

/**
 * Splits a name so that every second piece is what lies in its outermost brackets. Those of an
 * operator, and those that start a name, as in Rust's `<T>::f`, are part of the name itself.
 * @param {string} name
 */
function splitAtBrackets(name) {
    const pieces = [""];
    let depth = 0;
    let before = " ";
    for (const token of name.match(/operator(?:\(\)|[-<=>]+)|->|\w+|[^]/g) ?? []) {
        const closes = (token === ">" || token === ")") && depth > 0;
        const opens = (token === "<" || token === "(") && (depth > 0 || before !== " ");
        if (closes && --depth === 0) pieces.push("");
        pieces[pieces.length - 1] += token;
        if (opens && depth++ === 0) pieces.push("");
        before = token;
    }
    return pieces;
}

/** @param {string[]} pieces */
function showPieces(pieces) {
    const inked = pieces.map((piece, at) =>
        at % 2 === 0 ? piece : make("span", { className: "inner" }, piece),
    );
    return make("span", { className: "name" }, ...inked);
}

/** All of it, with template arguments and parameters in a fainter ink. @param {string} name */
function showName(name) {
    return showPieces(splitAtBrackets(name));
}

/** A long one gets an ellipsis for each long list of arguments, and is whole in its tip. @param {string} name */
function showFoldedName(name) {
    if (name.length <= UNFOLDED_NAME_LETTERS) return showName(name);
    const pieces = splitAtBrackets(name).map((piece, at) =>
        at % 2 === 1 && piece.length > UNFOLDED_PIECE_LETTERS ? "\u2026" : piece,
    );
    const element = showPieces(pieces);
    if (element.textContent !== name) element.title = name;
    return element;
}
