/* A sortable table that draws one page of rows at a time, however many there are. */
/* exported sortableTable */
/* global html, formatNumber */
"use strict";

const PAGE_ROWS = 100;

/*
 * A column is {title, key(row), cell(row), style, ascends}: `ascends` tells which way the first
 * click sorts. Returns {element, show(rows)}.
 */
function sortableTable(columns, firstTitle) {
    let sorted = columns.find(column => column.title === firstTitle);
    let ascends = Boolean(sorted.ascends), given = [], rows = [], page = 0;
    const body = html("tbody");
    const position = html("span", {class: "faint"});
    const turn = (label, by) => html("button", {name: label, onclick: () => {
        page += by;
        draw();
    }}, label);
    const previous = turn("Previous", -1), next = turn("Next", 1);
    const heads = columns.map(column => html("th", {class: column.style, scope: "col"}, html(
        "button", {name: column.title, onclick: () => {
            ascends = column === sorted ? !ascends : Boolean(column.ascends);
            sorted = column;
            show(given);
        }}, column.title)));

    function draw() {
        const first = page * PAGE_ROWS, shown = rows.slice(first, first + PAGE_ROWS);
        body.replaceChildren(...shown.map(row => html("tr", {}, columns.map(
            column => html("td", {class: column.style}, column.cell(row))))));
        position.textContent = !rows.length ? "Nothing matches" : `${formatNumber(first + 1)}–` +
            `${formatNumber(first + shown.length)} of ${formatNumber(rows.length)}`;
        previous.disabled = !page;
        next.disabled = first + PAGE_ROWS >= rows.length;
    }

    function show(newRows) {
        const sign = ascends ? 1 : -1;
        const compare = ([left, leftRow], [right, rightRow]) =>
            left < right ? -sign : left > right ? sign : rightRow.tally.bytes - leftRow.tally.bytes;
        given = newRows;
        rows = given.map(row => [sorted.key(row), row]).sort(compare).map(([, row]) => row);
        page = 0;
        heads.forEach((head, index) => head.setAttribute("aria-sort",
            columns[index] !== sorted ? "none" : ascends ? "ascending" : "descending"));
        draw();
    }

    const table = html("table", {}, html("thead", {}, html("tr", {}, heads)), body);
    const footer = html("footer", {}, position, previous, next);
    return {element: html("div", {}, html("div", {class: "wide"}, table), footer), show};
}
