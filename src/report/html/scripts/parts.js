/* Small parts that several pages show. */
/* exported plain, formatShare, formatCount, formatWays, shareBar, functionName, pathName, tabs,
   stateLegend, pagedList */
/* global html, formatNumber, functionLink, report */
"use strict";

/* Spells out control characters, which would be invisible or turn the text round. */
function plain(text) {
    return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, character => {
        const code = character.charCodeAt(0).toString(16);
        return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
    });
}

/* Rounded down, so that 100.0% means all. */
function formatShare(tally) {
    if (!tally.blocks)
        return "–";
    const tenths = Math.floor(1000 * tally.covered / tally.blocks);
    return `${tally.unknown ? "≥" : ""}${(tenths / 10).toFixed(1)}%`;
}

/* Of a block or a line. Without counts, the sign says it all. */
function formatCount({state, count, isLowerBound}) {
    if (!report.hasCounts || !state || state === "unknown" || state === "excluded")
        return "";
    return (isLowerBound ? "≥" : "") + formatNumber(count);
}

function formatWays({ways, waysTaken, waysUnknown}) {
    if (waysUnknown === ways)
        return "unknown";
    return `${waysUnknown ? "≥" : ""}${formatNumber(waysTaken)} of ${formatNumber(ways)}`;
}

/* Where there is no room for a path, its folder gives way, from the left. */
function pathName({name, short}, href) {
    const folder = html("bdi", {}, plain(name.slice(0, name.length - short.length)));
    return html(href ? "a" : "span", {class: "path", href, title: plain(name)},
                html("span", {class: "folder"}, folder), html("span", {}, plain(short)));
}

function shareBar(tally) {
    const part = name => tally[name] > 0 &&
        html("span", {class: name, style: `flex-grow: ${tally[name]}`});
    return html("span", {class: "bar"}, ["covered", "unknown", "missed"].map(part));
}

function functionName(fn, address) {
    if (!fn.module)
        return plain(fn.name);
    return html("a", {href: functionLink(fn, address), title: plain(fn.name)}, plain(fn.name));
}

/* `choices` maps labels to handlers. The first is chosen at once. */
function tabs(choices) {
    const buttons = Object.entries(choices).map(([label, choose]) => {
        const button = html("button", {role: "tab", name: label.split(" ")[0]}, label);
        button.onclick = () => {
            buttons.forEach(other => other.setAttribute("aria-selected", other === button));
            choose();
        };
        return button;
    });
    buttons[0].click();
    return html("nav", {class: "tabs", role: "tablist"}, buttons);
}

function stateLegend(states) {
    const words = {missed: "not covered", partly: "a branch way not taken"};
    return html("span", {class: "legend push"}, states.map(state => html(
        "span", {class: state}, html("span", {class: "sign"}), words[state] || state)));
}

/* Draws only the `step` items around `index`, and buttons for more. Returns {element, reveal}. */
function pagedList(items, step, draw) {
    const body = html("div");
    let first = 0, end = 0;
    const earlier = html("button", {class: "more", onclick: () => {
        const start = Math.max(0, first - step);
        body.prepend(...items.slice(start, first).map(draw));
        update(start, end);
    }});
    const later = html("button", {class: "more", onclick: () => {
        body.append(...items.slice(end, end + step).map(draw));
        update(first, Math.min(items.length, end + step));
    }});
    function update(newFirst, newEnd) {
        [first, end] = [newFirst, newEnd];
        earlier.hidden = !first;
        earlier.textContent = `Show earlier (${formatNumber(first)})`;
        later.hidden = end === items.length;
        later.textContent = `Show more (${formatNumber(items.length - end)})`;
    }
    function reveal(index) {
        if (index < first || index >= end) {
            const start = Math.max(0, Math.min(index - step / 2, items.length - step));
            update(start, Math.min(items.length, start + step));
            body.replaceChildren(...items.slice(first, end).map(draw));
        }
        return body.children[index - first];
    }
    reveal(0);
    return {element: html("div", {class: "listing mono"}, earlier, body, later), reveal};
}
