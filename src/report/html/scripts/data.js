/* Reading what overview.c, code.c and sources.c wrote. The numbers are those of the C enums. */
/* exported report, STATES, EDGE, END, FLAG, receiveData, loadCode, loadSource, functionLink */
/* global html */
"use strict";

const STATES = ["missed", "covered", "unknown", "excluded", "covered"];
const STATE_AT_LEAST = 4;
const EDGE = {fall: 0, jump: 1, call: 2, resume: 3, table: 4, unwind: 5};
const END = {branch: 2};
const FLAG = {entry: 1, landingPad: 2, unresolved: 4};
const TEXT_STATES = ["missing", "changed", "found", "found"];

/* In a tally of source code, lines take the place of blocks. */
function readTally(figures) {
    const [covered, missed, unknown, excluded, bytes, executions, ways, waysTaken, waysUnknown,
           unresolved, isLowerBound] = figures;
    const blocks = covered + missed + unknown;
    return {covered, missed, unknown, excluded, bytes, executions, ways, waysTaken, waysUnknown,
            unresolved, isLowerBound, blocks, share: blocks ? covered / blocks : 0};
}

function fileName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}

/* Addresses go without their 0x, as in links. */
function readAddress(text) {
    return text && text.slice(2);
}

function readReport(data) {
    const modules = data.modules.map(
        ([tally, name, id, buildId, unexplained, hasFile, stretches]) => ({
            tally: readTally(tally), name, id, buildId, unexplained, hasFile, stretches,
            short: fileName(name)}));
    const moduleOfId = new Map(modules.map(module => [module.id, module]));
    const sources = data.sources.map((name, id) => ({name, id, short: fileName(name)}));
    const totals = ["total", "wayTotal", "lineTotal", "functionTotal"];
    return {
        ...data,
        ...Object.fromEntries(totals.map(name => [name, readTally(data[name])])),
        hasCounts: data.mode !== "hit",
        modules,
        sources,
        crashes: data.crashes.map(crash => ({...crash, address: readAddress(crash.address)})),
        files: data.files.map(([tally, text], id) => Object.assign(
            sources[id], {tally: readTally(tally), text: TEXT_STATES[text]})),
        sourceFunctions: data.sourceFunctions.map(([tally, name, source, line]) => (
            {tally: readTally(tally), name, source: sources[source], line})),
        functions: data.functions.map(([tally, name, module, address, chunk, state, count], id) => (
            {tally: readTally(tally), name, module: moduleOfId.get(module), chunk, id,
             address: readAddress(address),
             entry: {state: STATES[state], count, isLowerBound: state === STATE_AT_LEAST}})),
    };
}

const report = readReport(JSON.parse(document.getElementById("data").textContent));

const loads = new Map();

/* Each file under data/ calls this. */
function receiveData(name, stamp, value) {
    if (stamp === report.stamp)
        loads.get(name).resolve(value);
    else
        loads.get(name).reject(new Error("This report has been rewritten. Reload the page."));
}

function loadData(name) {
    if (!loads.has(name)) {
        const load = {};
        loads.set(name, load);
        load.promise = new Promise((resolve, reject) => {
            Object.assign(load, {resolve, reject});
            const fail = () => reject(new Error(
                `data/${name}.js is missing or damaged. Reload, or copy the whole folder.`));
            document.head.append(
                html("script", {src: `data/${name}.js`, onload: fail, onerror: fail}));
        });
    }
    return loads.get(name).promise;
}

/* A function of the report, or one that has only a name because it was not selected. */
function readReference(reference) {
    if (typeof reference === "number")
        return report.functions[reference];
    return typeof reference === "string" ? {name: reference} : null;
}

function readBlock(fields, index) {
    const [address, size, state, count, end, flags, taken, notTaken, edges, instructions,
           firstSource, firstLine] = fields;
    return {
        index, size, count, end, taken, notTaken,
        address: readAddress(address),
        origin: firstLine && {source: report.sources[firstSource], line: firstLine},
        state: STATES[state],
        isLowerBound: state === STATE_AT_LEAST,
        has: flag => Boolean(flags >> flag & 1),
        edges: edges.map(([kind, to, other]) => (
            {kind, to: readAddress(to), other: readReference(other)})),
        instructions: instructions.map(([length, text, named, source, line]) => (
            {length, text, named: readReference(named), source: report.sources[source], line})),
    };
}

async function loadCode(fn) {
    const code = (await loadData(`code-${fn.chunk}`)).find(({id}) => id === fn.id);
    return {
        ...code,
        blocks: code.blocks.map(readBlock),
        callers: code.callers.map(([caller, address, state]) => (
            {caller: readReference(caller), address: readAddress(address), state: STATES[state]})),
    };
}

function readLine([number, count, isLowerBound, waysTaken, ways, fn, block]) {
    const state = count ? (waysTaken < ways ? "partly" : "covered")
        : isLowerBound ? "unknown" : "missed";
    return {number, text: "", state, count, isLowerBound, waysTaken, ways,
            fn: report.functions[fn], block: readAddress(block)};
}

function readSource(source, {text, lines}) {
    const marks = new Map(lines.map(line => [line[0], readLine(line)]));
    source.hasText = text.length > 0;
    source.lines = !source.hasText ? [...marks.values()]
        : text.map((each, index) => ({number: index + 1, ...marks.get(index + 1), text: each}));
}

/* Sets `source.lines`: all of them, or without the text only those that have code. */
async function loadSource(source) {
    const data = source.tally ? await loadData(`source-${source.id}`) : {text: [], lines: []};
    if (!source.lines)
        readSource(source, data);
}

function functionLink(fn, address) {
    return `#function/${fn.module.id}/${fn.address}` + (address ? `/${address}` : "");
}
