/* A function's blocks as disassembly, with the source lines that they came from. */
/* exported disassemblyListing */
/* global EDGE, END, FLAG, html, formatCount, formatNumber, functionLink, functionName, pagedList,
   plain, report, selectIn */
"use strict";

function drawSourceLine({source, line}) {
    const found = source.hasText && source.lines[line - 1];
    const place = `${plain(source.short)}:${line}`;
    return html("div", {class: "origin"},
        html("span", {class: "text"}, found ? plain(found.text.trim()) : ""),
        found ? html("a", {href: `#source/${source.id}/${line}`}, place)
            : html("span", {title: plain(source.name)}, place));
}

/* The target of a jump within the function becomes a link. */
function drawOperands(fn, block, operands) {
    const edge = block.edges.find(({to, other}) => !other && operands === `0x${to}`);
    return edge ? html("a", {href: functionLink(fn, edge.to)}, operands) : operands;
}

function drawInstruction(fn, block, instruction, address) {
    const [, mnemonic, operands] = /^(\S*)\s*(.*)$/.exec(instruction.text);
    const crash = report.crashes.find(at => at.function === fn.id && at.address === address);
    return html("div", {class: "instruction"},
        html("span", {class: "address"}, address),
        html("span", {class: "mnemonic"}, `${mnemonic} `),
        html("span", {}, drawOperands(fn, block, operands),
             instruction.named && [" <", functionName(instruction.named), ">"],
             crash && [" ", html("b", {class: "badge alert"}, `killed here by ${crash.signal}`)]));
}

function drawInstructions(fn, block) {
    if (!block.instructions.length)
        return block.origin && drawSourceLine(block.origin);
    let address = BigInt(`0x${block.address}`);
    return block.instructions.map(instruction => {
        const row = drawInstruction(fn, block, instruction, address.toString(16));
        address += BigInt(instruction.length);
        return [instruction.source && drawSourceLine(instruction), row];
    });
}

/* The edges that the instructions do not show. */
function drawEdges(fn, block) {
    const words = ["falls to", "jumps to", "calls", "resumes at", "may jump to", "unwinds to"];
    const target = ({to, other}) => other ? functionName(other, to)
        : html("a", {href: functionLink(fn, to)}, `0x${to}`);
    const kinds = block.instructions.length ? [EDGE.table, EDGE.unwind] : Object.values(EDGE);
    return kinds.map(kind => {
        const edges = block.edges.filter(edge => edge.kind === kind);
        return edges.length > 0 && html("div", {class: "edges"}, words[kind],
                                        edges.map(edge => [" ", target(edge)]));
    });
}

function blockNotes(block) {
    const way = count => count === null ? "?" : formatNumber(count);
    const hasWays = report.hasCounts && block.end === END.branch && block.state === "covered";
    return [
        block.has(FLAG.entry) && "entry",
        block.has(FLAG.landingPad) && "landing pad",
        block.has(FLAG.unresolved) && "jump targets not resolved",
        !block.instructions.length && `${formatNumber(block.size)} bytes`,
        hasWays && `branch taken ${way(block.taken)}, not taken ${way(block.notTaken)}`,
    ].filter(Boolean).join(" · ");
}

function drawBlock(fn, block) {
    const count = block.state === "covered" && formatCount(block);
    const state = block.state === "missed" ? "not covered" : block.state;
    return html("div", {class: `block ${block.state}`, "data-address": block.address},
        html("a", {class: "block-head", href: functionLink(fn, block.address)},
             html("b", {class: "sign"}, `0x${block.address}`),
             html("span", {class: "state"}, count ? `${count}×` : state),
             html("span", {class: "push faint"}, blockNotes(block))),
        drawInstructions(fn, block), drawEdges(fn, block));
}

/* The blocks' sources are loaded. Returns {element, select(block)}. */
function disassemblyListing(fn, blocks) {
    const list = pagedList(blocks, 400, block => drawBlock(fn, block));
    const select = block => selectIn(list.element, list.reveal(block.index));
    return {element: list.element, select};
}
