/* The first page: totals, the treemap and the tables. */
/* exported overviewPage */
/* global html, formatNumber, formatCount, formatShare, functionName, plain, report, shareBar,
   sortableTable, tabs, treemap */
"use strict";

function figure(title, value, ...remarks) {
    return html("div", {class: "card"}, html("h2", {}, title), html("strong", {}, value), remarks);
}

function totalFigures() {
    const total = report.total;
    const entered = report.functions.filter(fn => fn.tally.covered).length;
    const unexplained = report.modules.reduce((sum, module) => sum + module.unexplained, 0);
    const caveat = (title, count, note) => count > 0 && figure(title, formatNumber(count), note);
    return html("section", {class: "figures"},
        figure("Blocks covered", formatShare(total),
               `${formatNumber(total.covered)} of ${formatNumber(total.blocks)}`, shareBar(total)),
        figure("Functions reached", formatNumber(entered),
               `of ${formatNumber(report.functions.length)}`),
        total.ways > 0 && figure("Branch ways taken", formatNumber(total.waysTaken),
                                 `of ${formatNumber(total.ways)}`),
        figure("Unknown blocks", formatNumber(total.unknown), "could not be observed"),
        caveat("Excluded blocks", total.excluded, "left out by a filter"),
        caveat("Unexplained bytes", unexplained, "not proven to be code"),
        caveat("Unresolved jumps", total.unresolved, "targets not known"));
}

function describeCrash({process, signal, address, path, function: id}) {
    const fn = report.functions[id];
    return html("li", {}, `Process ${process} was killed by ${signal} `, !path
        ? "outside the recorded modules"
        : [`at 0x${address} in `, fn && [functionName(fn, address), " of "], plain(path)]);
}

function warnings() {
    const box = (title, items) => items.length > 0 &&
        html("div", {class: "warning", role: "alert"}, html("b", {}, title), html("ul", {}, items));
    return [
        box("This recording is incomplete: more may have run than it shows.",
            report.gaps.map(gap => html("li", {}, plain(gap)))),
        box("Crashes", report.crashes.map(describeCrash)),
    ];
}

function numberColumn(title, key, prefix = () => "") {
    const cell = row => key(row) ? prefix(row) + formatNumber(key(row))
        : html("span", {class: "faint"}, `${prefix(row)}0`);
    return {title, key, cell, style: "number"};
}

function tableOf(title, nameCell, moreColumns) {
    const total = report.total;
    return sortableTable([
        {title, key: row => row.name, cell: nameCell, style: "name mono", ascends: true},
        {title: "Coverage", key: row => row.tally.share, style: "share", ascends: true,
         cell: row => [html("span", {}, formatShare(row.tally)), shareBar(row.tally)]},
        numberColumn("Blocks", row => row.tally.blocks),
        numberColumn("Missed", row => row.tally.missed),
        total.unknown && numberColumn("Unknown", row => row.tally.unknown),
        total.ways && {title: "Branches", style: "number", ascends: true,
                       key: ({tally}) => tally.ways ? tally.waysTaken / tally.ways : 2,
                       cell: ({tally}) => tally.ways ? `${tally.waysTaken}/${tally.ways}` : ""},
        report.hasCounts && numberColumn("Executed", row => row.tally.executions,
                                         row => row.tally.isLowerBound ? "≥" : ""),
        numberColumn("Bytes", row => row.tally.bytes),
        ...moreColumns,
    ].filter(Boolean), "Missed");
}

function functionTable() {
    return tableOf("Function", fn => functionName(fn), [
        report.hasCounts && {title: "Entered", style: "number", key: fn => fn.entry.count,
                             cell: fn => formatCount(fn.entry) || "?"},
        {title: "Address", style: "number mono faint", ascends: true,
         key: fn => fn.address.padStart(16, "0"), cell: fn => `0x${fn.address}`},
        report.modules.length > 1 && {title: "Module", ascends: true, key: fn => fn.module.short,
                                      cell: fn => plain(fn.module.short)},
    ]);
}

function fileTable() {
    return tableOf("Source file", ({name, source}) => source && source.isFound
        ? html("a", {href: `#source/${source.id}`, title: plain(name)}, plain(name))
        : plain(name), []);
}

function moduleTable() {
    return tableOf("Module", module => plain(module.name), [
        numberColumn("Excluded", module => module.tally.excluded),
        numberColumn("Unexplained", module => module.unexplained),
        numberColumn("Unresolved", module => module.tally.unresolved),
        {title: "Build id", style: "mono faint", ascends: true, key: module => module.buildId,
         cell: module => html("span", {title: module.buildId}, module.buildId.slice(0, 12))},
    ]);
}

const COVERAGE_FILTERS = {
    "Any coverage": () => true,
    "Never ran": tally => !tally.covered && tally.missed,
    "Partly covered": tally => tally.covered && tally.covered < tally.blocks,
    "Fully covered": tally => tally.covered === tally.blocks,
    "With unknown blocks": tally => tally.unknown,
    "With unresolved jumps": tally => tally.unresolved,
};

/* Every word must occur in the row's name, address or module. */
function matching(rows, search, filter) {
    const words = search.toLowerCase().split(" ").filter(Boolean);
    const textOf = row => row.searched || (row.searched = (row.module
        ? `${row.name} 0x${row.address} ${report.modules.length > 1 ? row.module.short : ""}`
        : row.name).toLowerCase());
    return rows.filter(row => filter(row.tally) && words.every(word => textOf(row).includes(word)));
}

function overviewPage() {
    const map = treemap(), holder = html("div");
    const search = html("input", {type: "search", class: "push", "aria-label": "Search",
                                  placeholder: "Search names and addresses", oninput: refresh});
    const filter = html("select", {"aria-label": "Coverage", onchange: refresh},
                        Object.keys(COVERAGE_FILTERS).map(name => html("option", {}, name)));
    let current;
    function refresh() {
        const rows = matching(current.rows, search.value, COVERAGE_FILTERS[filter.value]);
        current.table.show(rows);
        map.show(current.rows === report.functions ? rows : report.functions);
    }
    const choices = {};
    for (const [title, rows, table] of [["Functions", report.functions, functionTable()],
                                        ["Files", report.files, fileTable()],
                                        ["Modules", report.modules, moduleTable()]]) {
        if (rows.length || rows !== report.files)
            choices[`${title} (${formatNumber(rows.length)})`] = () => {
                current = {rows, table};
                holder.replaceChildren(table.element);
                refresh();
            };
    }
    return html("main", {class: "overview"}, warnings(), totalFigures(),
        html("section", {class: "card"},
             html("header", {}, html("h2", {}, "Functions by size and coverage"), map.legend),
             map.element),
        html("section", {class: "card rows"},
             html("header", {}, tabs(choices), search, filter), holder));
}
