/* A source file, with the coverage of each line. */
/* exported sourceListing, sourcePage, selectIn */
/* global html, formatCount, formatNumber, formatShare, functionLink, loadSource, pagedList, plain,
   stateLegend */
"use strict";

/* Marks one element of a listing, and scrolls to it unless it is in view. */
function selectIn(listing, element, position = "start") {
    listing.querySelectorAll(".selected").forEach(other => other.classList.remove("selected"));
    element.classList.add("selected");
    const outer = listing.getBoundingClientRect(), inner = element.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom)
        listing.scrollTop += inner.top - outer.top - (position === "start" ? 40 : outer.height / 2);
}

function drawLine(line) {
    const number = line.fn
        ? html("a", {href: functionLink(line.fn, line.block), title: "Show its code"}, line.number)
        : line.number;
    const ways = line.ways > 0 && `${line.waysTaken} of ${line.ways} branch ways taken`;
    return html("div", {class: `line ${line.state || ""}`},
        html("span", {class: "line-number"}, number),
        html("span", {class: "count"}, formatCount(line)),
        html("span", {class: "sign", title: ways}),
        html("span", {class: "text"}, plain(line.text)));
}

function textWarning(source) {
    const reason = !source.tally ? "has no lines in this report."
        : source.text === "changed" ? "has changed since the build, so its text is not shown."
        : source.text === "missing" && "was not found. --map-source tells where it is now.";
    return reason && html("div", {class: "warning"}, `${plain(source.name)} ${reason}`);
}

/* The source is loaded. Returns {element, select(line number)}; that tells whether there is one. */
function sourceListing(source) {
    const list = pagedList(source.lines, 3000, drawLine);
    function select(number) {
        const index = source.lines.findIndex(line => line.number === number);
        if (index >= 0)
            selectIn(list.element, list.reveal(index), "middle");
        return index >= 0;
    }
    return {element: html("div", {class: "holder"}, textWarning(source), list.element), select};
}

/* The first line of each run of lines that did not run. */
function missedRuns(source) {
    return source.lines.filter(line => line.state).filter((line, index, lines) =>
        line.state === "missed" && (!index || lines[index - 1].state !== "missed"));
}

/* Returns {element, title, select(line number)}. */
async function sourcePage(source) {
    await loadSource(source);
    const listing = sourceListing(source), missed = missedRuns(source), tally = source.tally;
    const next = html("a", {class: "push next", hidden: !missed.length}, "Next uncovered line ↓");
    const element = html("main", {class: "detail"},
        html("div", {class: "heading"}, html("a", {href: "#"}, "← Overview"),
             html("h1", {class: "mono"}, plain(source.name)), next),
        html("section", {class: "card pane"},
             html("header", {},
                  `${formatNumber(tally.covered)} of ${formatNumber(tally.blocks)} lines ran ` +
                  `(${formatShare(tally)})`,
                  stateLegend(["covered", "partly", "missed", "unknown"])),
             listing.element));
    function select(place) {
        const following = missed.find(line => line.number > Number(place || 0)) || missed[0];
        if (following)
            next.href = `#source/${source.id}/${following.number}`;
        return !place || listing.select(Number(place));
    }
    return {element, title: source.short, select};
}
