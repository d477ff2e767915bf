/* The page of one function: its disassembly or source, beside its graph. */
/* exported functionPage */
/* global html, disassemblyListing, formatCount, formatNumber, formatShare, formatWays,
   functionLink, functionName, graphView, loadCode, loadSource, plain, report, shareBar,
   sourceListing, stateLegend, tabs */
"use strict";

function functionFacts(fn) {
    const tally = fn.tally, entered = formatCount(fn.entry);
    return html("div", {class: "facts"}, html("b", {}, formatShare(tally)), shareBar(tally), [
        `${formatNumber(tally.covered)} of ${formatNumber(tally.blocks)} blocks`,
        tally.unknown && `${formatNumber(tally.unknown)} unknown`,
        tally.ways && `branch ways: ${formatWays(tally)}`,
        entered && `entered ${entered}×`,
        `${formatNumber(tally.bytes)} bytes at 0x${fn.address} in ${plain(fn.module.short)}`,
    ].filter(Boolean).map(fact => html("span", {}, fact)));
}

function callerListing({callers, callerCount}) {
    const rest = callerCount - callers.length;
    return html("div", {class: "listing mono"},
        callers.map(({caller, address, state}) => html("div", {class: `caller ${state}`},
            html("span", {class: "sign"}), `0x${address} in `, functionName(caller, address),
            caller.module && report.modules.length > 1 && ` of ${plain(caller.module.short)}`)),
        rest > 0 && html("div", {class: "caller faint"}, `and ${formatNumber(rest)} more`));
}

/* The block that starts at `address`, or else the one that holds it. */
function blockAt(blocks, address) {
    if (!/^[0-9a-f]+$/.test(address || ""))
        return null;
    const holds = block => {
        const offset = BigInt(`0x${address}`) - BigInt(`0x${block.address}`);
        return offset >= 0 && offset < block.size;
    };
    return blocks.find(block => block.address === address) || blocks.find(holds) || null;
}

function originOf(block) {
    return block && block.origin;
}

/* The tabs on the left. Returns {element, select(block or null)}. */
function codePane(fn, code) {
    const holder = html("div", {class: "holder"});
    const disassembly = disassemblyListing(fn, code.blocks);
    const start = code.blocks.map(originOf).find(Boolean), callers = callerListing(code);
    let selected = null, shownSource = null, listing = null, update;
    const show = element => holder.firstChild === element || holder.replaceChildren(element);
    function showDisassembly() {
        show(disassembly.element);
        if (selected)
            disassembly.select(selected);
    }
    function showSource() {
        const {source, line} = originOf(selected) || originOf(blockAt(code.blocks, fn.address)) ||
            start;
        if (source !== shownSource)
            [shownSource, listing] = [source, sourceListing(source)];
        show(listing.element);
        listing.select(line);
    }
    const choose = action => () => (update = action)();
    const choices = {Disassembly: choose(showDisassembly)};
    if (start)
        choices.Source = choose(showSource);
    if (code.callerCount)
        choices[`Callers (${formatNumber(code.callerCount)})`] = choose(() => show(callers));
    const states = ["covered", "missed", "unknown", "excluded"].filter(state => fn.tally[state]);
    const element = html("section", {class: "card pane"},
                         html("header", {}, tabs(choices), stateLegend(states)), holder);
    return {element, select: block => {
        selected = block;
        update();
    }};
}

/* Returns {element, title, select(address)}; that tells whether the address is there. */
async function functionPage(fn) {
    const code = await loadCode(fn);
    const sources = new Set(code.blocks.flatMap(
        block => [block.origin, ...block.instructions].map(each => each && each.source)));
    await Promise.all([...sources].filter(Boolean).map(loadSource));

    const pane = codePane(fn, code), graph = graphView(fn, code);
    const missed = code.blocks.filter(block => block.state === "missed");
    const next = html("a", {class: "push next", hidden: !missed.length}, "Next missed block ↓");
    const element = html("main", {class: "detail"},
        html("div", {class: "heading"}, html("a", {href: "#"}, "← Overview"),
             html("h1", {class: "mono"}, plain(fn.name)), next),
        functionFacts(fn),
        !fn.module.hasFile && html("div", {class: "warning"},
            `The recorded build of ${plain(fn.module.name)} was not found, so there is no ` +
            "disassembly. If it still exists, give it with --binary."),
        html("div", {class: "panes"}, pane.element, html("section", {class: "card pane"},
            html("header", {}, html("h2", {}, "Control flow"), graph.buttons), graph.element)));
    function select(address) {
        const block = blockAt(code.blocks, address);
        const following = missed.find(other => !block || other.index > block.index) || missed[0];
        if (following)
            next.href = functionLink(fn, following.address);
        pane.select(block);
        graph.select(block);
        return !address || Boolean(block);
    }
    return {element, title: fn.name, select};
}
