/* A source file, with the coverage of each line. */
/* exported sourceListing, sourcePage, selectIn */
/* global html, formatCount, formatNumber, formatShare, functionLink, loadSource, pagedList, plain,
   report, stateLegend */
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
    return html("div", {class: `line ${line.state || ""}`},
        html("span", {class: "line-number"}, number),
        html("span", {class: "count"}, formatCount(line)),
        html("span", {class: "sign"}),
        html("span", {class: "text"}, plain(line.text)));
}

/* The source is loaded. Returns {element, select(line number)}. */
function sourceListing(source) {
    if (!source.lines.length) {
        const reason = `${plain(source.name)} was not found. --map-source tells where it is now.`;
        return {element: html("p", {}, reason), select: () => {}};
    }
    const list = pagedList(source.lines, 3000, drawLine);
    const select = number => number >= 1 && number <= source.lines.length &&
        selectIn(list.element, list.reveal(number - 1));
    return {element: list.element, select};
}

/* Returns {element, title, select(line number)}. */
async function sourcePage(source) {
    await loadSource(source);
    const listing = sourceListing(source);
    const file = report.files.find(row => row.source === source);
    const count = (...states) => formatNumber(
        source.lines.filter(line => states.includes(line.state)).length);
    const element = html("main", {class: "detail"},
        html("div", {class: "heading"}, html("a", {href: "#"}, "← Overview"),
             html("h1", {class: "mono"}, plain(source.name))),
        html("section", {class: "card pane"},
             html("header", {},
                  `${count("covered", "partly")} of ` +
                  `${count("covered", "partly", "missed", "unknown")} lines ran`,
                  file ? `; ${formatShare(file.tally)} of the blocks that start here` : "",
                  stateLegend(["covered", "partly", "missed", "unknown"])),
             listing.element));
    return {element, title: source.short, select: line => listing.select(Number(line))};
}
