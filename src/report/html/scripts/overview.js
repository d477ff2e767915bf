/* The first page: totals, the treemap and the tables. */
/* exported overviewPage */
/* global html, formatNumber, formatCount, formatShare, formatWays, functionName, pathName, plain,
   report, shareBar, sortableTable, tabs, treemap */
"use strict";

function figure(title, value, ...remarks) {
    return html("div", {class: "card"}, html("h2", {}, title), html("strong", {}, value), remarks);
}

function shareFigure(title, tally) {
    const card = figure(title, formatShare(tally),
        `${formatNumber(tally.covered)} of ${formatNumber(tally.blocks)}`, shareBar(tally));
    card.classList.add("share");
    return card;
}

function waysFigure({ways, waysTaken, waysUnknown}) {
    return figure("Branch ways taken",
        waysUnknown === ways ? "unknown" : (waysUnknown ? "≥" : "") + formatNumber(waysTaken),
        `of ${formatNumber(ways)}`, waysUnknown > 0 && waysUnknown < ways &&
        `; ${formatNumber(waysUnknown)} unknown`);
}

/* With a filter on sources, the report is about source code first. */
function isAboutSources() {
    return report.filters.some(([option]) => option.endsWith("source"));
}

function totalFigures() {
    const {total, lineTotal, functionTotal} = report;
    const functions = lineTotal.blocks ? functionTotal : {
        covered: report.functions.filter(fn => fn.tally.covered).length,
        blocks: report.functions.length};
    const unexplained = report.modules.reduce((sum, module) => sum + module.unexplained, 0);
    const caveat = (title, count, note) => count > 0 && figure(title, formatNumber(count), note);
    const blocks = shareFigure("Blocks covered", total);
    const lines = lineTotal.blocks > 0 && shareFigure("Lines covered", lineTotal);
    return html("section", {class: "figures"},
        isAboutSources() ? lines : [blocks, lines],
        figure(lines ? "Source functions reached" : "Functions reached",
               formatNumber(functions.covered), `of ${formatNumber(functions.blocks)}`),
        report.wayTotal.ways > 0 && waysFigure(report.wayTotal),
        figure(isAboutSources() ? "Unknown lines" : "Unknown blocks",
               formatNumber((isAboutSources() ? lineTotal : total).unknown),
               "could not be observed"),
        !isAboutSources() && caveat("Excluded blocks", total.excluded, "left out by a filter"),
        caveat("Excluded lines", report.markedLines, "by LCOV_EXCL comments"),
        caveat("Unexplained bytes", unexplained, "not proven to be code"),
        caveat("Unresolved jumps", total.unresolved, "targets not known"));
}

function describeCrash({process, signal, address, path, function: id}) {
    const fn = report.functions[id];
    return html("li", {}, `Process ${process} was killed by ${signal} `, !path
        ? "outside the recorded modules"
        : [`at 0x${address} in `, fn && [functionName(fn, address), " of "], plain(path)]);
}

function crashes(box) {
    const items = report.crashes.map(describeCrash);
    if (!report.expectsCrashes)
        return box("Crashes", items);
    return html("details", {class: "signals faint"}, html("summary", {},
        `The command passed, and ${formatNumber(items.length)} of its processes ended by a signal`),
    html("ul", {}, items));
}

function warnings() {
    const box = (title, items) => items.length > 0 &&
        html("div", {class: "warning", role: "alert"}, html("b", {}, title), html("ul", {}, items));
    const list = texts => texts.map(text => html("li", {}, plain(text)));
    const files = text => list(report.files.filter(file => file.text === text).map(
        file => file.name));
    return [
        report.filters.length > 0 && html("div", {class: "filters"}, "Only what these select: ",
            report.filters.map(words => [html("code", {class: "badge"}, plain(words.join(" "))),
                                         " "])),
        box("This recording is incomplete: more may have run than it shows.", list(report.gaps)),
        crashes(box),
        box("These binaries were not found, so they have coverage but no disassembly. " +
            "Give those that still exist with --binary.",
            list(report.modules.filter(module => !module.hasFile).map(module => module.name))),
        box("These sources were not found, so their text is not shown. Use --map-source.",
            files("missing")),
        box("These sources have changed since the build, so their text is not shown.",
            files("changed")),
        box("Notes", list(report.notes.filter(note => !note.includes("changed since the build")))),
    ];
}

function numberColumn(title, key, prefix = () => "") {
    const cell = row => key(row) ? prefix(row) + formatNumber(key(row))
        : html("span", {class: "faint"}, `${prefix(row)}0`);
    return {title, key, cell, style: "number"};
}

/* `unit` is Blocks or Lines. */
function tableOf(title, unit, nameCell, moreColumns) {
    const total = unit === "Lines" ? report.lineTotal : report.total;
    return sortableTable([
        {title, key: row => row.name, cell: nameCell, style: "name mono", ascends: true},
        {title: "Coverage", key: row => row.tally.share, style: "share", ascends: true,
         cell: row => [html("span", {}, formatShare(row.tally)), shareBar(row.tally)]},
        numberColumn(unit, row => row.tally.blocks),
        numberColumn("Missed", row => row.tally.missed),
        total.unknown && numberColumn("Unknown", row => row.tally.unknown),
        report.total.ways && {title: "Branches", style: "number", ascends: true,
                              key: ({tally}) => tally.ways ? tally.waysTaken / tally.ways : 2,
                              cell: ({tally}) => tally.ways ? formatWays(tally) : ""},
        report.hasCounts && numberColumn("Executed", row => row.tally.executions,
                                         row => row.tally.isLowerBound ? "≥" : ""),
        unit === "Blocks" && numberColumn("Bytes", row => row.tally.bytes),
        ...moreColumns,
    ].filter(Boolean), "Missed");
}

function functionTable() {
    return tableOf("Function", "Blocks", fn => functionName(fn, fn.foundAddress), [
        report.hasCounts && {title: "Entered", style: "number", key: fn => fn.entry.count,
                             cell: fn => formatCount(fn.entry) || "?"},
        {title: "Address", style: "number mono faint", ascends: true,
         key: fn => fn.address.padStart(16, "0"), cell: fn => `0x${fn.address}`},
        report.modules.length > 1 && {title: "Module", ascends: true, key: fn => fn.module.short,
                                      cell: fn => plain(fn.module.short)},
    ]);
}

function fileTable() {
    return tableOf("Source file", "Lines", file => pathName(file, `#source/${file.id}`), []);
}

function sourceFunctionTable() {
    const link = ({name, source, line}) => html(
        "a", {href: `#source/${source.id}/${line}`, title: plain(name)}, plain(name));
    return tableOf("Function", "Lines", link, [
        {title: "File", style: "mono faint", ascends: true, key: fn => fn.source.short,
         cell: fn => `${plain(fn.source.short)}:${fn.line}`},
    ]);
}

function moduleTable() {
    return tableOf("Module", "Blocks", module => pathName(module), [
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

/* Sets `foundAddress` of the functions that hold an address which one of the words names. */
function findAddresses(words) {
    report.functions.forEach(fn => {
        fn.foundWord = fn.foundAddress = null;
    });
    for (const word of words.filter(each => /^(0x[0-9a-f]+|[0-9a-f]{4,})$/.test(each))) {
        const address = BigInt(word.startsWith("0x") ? word : `0x${word}`);
        for (const [id, start, size] of report.modules.flatMap(module => module.stretches))
            if (address >= BigInt(start) && address - BigInt(start) < size)
                Object.assign(report.functions[id],
                              {foundWord: word, foundAddress: address.toString(16)});
    }
}

/* Every word must occur in the row's name, address, module or file, or be an address within it. */
function matching(rows, search, filter) {
    const words = search.toLowerCase().split(" ").filter(Boolean);
    const textOf = row => row.searched || (row.searched = (row.module
        ? `${row.name} 0x${row.address} ${report.modules.length > 1 ? row.module.short : ""}`
        : `${row.name} ${row.source ? row.source.short : ""}`).toLowerCase());
    findAddresses(words);
    return rows.filter(row => filter(row.tally) &&
                       words.every(word => word === row.foundWord || textOf(row).includes(word)));
}

/* Each is [title, rows, table]. */
function overviewTables() {
    const files = ["Files", report.files, fileTable()];
    const modules = ["Modules", report.modules, moduleTable()];
    if (isAboutSources())
        return [files, ["Functions", report.sourceFunctions, sourceFunctionTable()],
                ["Compiled functions", report.functions, functionTable()], modules];
    return [["Functions", report.functions, functionTable()], files, modules];
}

function overviewPage() {
    const map = treemap(), holder = html("div");
    const search = html("input", {type: "search", class: "push", "aria-label": "Search",
                                  placeholder: "Search names and addresses", oninput: refresh});
    const filter = html("select", {"aria-label": "Coverage", onchange: refresh},
                        Object.keys(COVERAGE_FILTERS).map(name => html("option", {}, name)));
    const mapped = isAboutSources() ? report.sourceFunctions : report.functions;
    let current;
    function refresh() {
        const rows = matching(current.rows, search.value, COVERAGE_FILTERS[filter.value]);
        current.table.show(rows);
        map.show(current.rows === mapped ? rows : mapped);
    }
    const choices = {};
    for (const [title, rows, table] of overviewTables()) {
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
