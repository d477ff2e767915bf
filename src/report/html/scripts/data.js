/* Reading what overview.c, code.c and sources.c wrote. The numbers are those of the C enums. */
/* exported report, STATES, EDGE, END, FLAG, receiveData, loadCode, loadSource, functionLink */
/* global html */
"use strict";

const STATES = ["missed", "covered", "unknown", "excluded", "covered"];
const STATE_AT_LEAST = 4;
const EDGE = {fall: 0, jump: 1, call: 2, resume: 3, table: 4, unwind: 5};
const END = {branch: 2};
const FLAG = {entry: 1, landingPad: 2, unresolved: 4};

function readTally(figures) {
    const [covered, missed, unknown, excluded, bytes, executions, ways, waysTaken, unresolved,
           isLowerBound] = figures;
    const blocks = covered + missed + unknown;
    return {covered, missed, unknown, excluded, bytes, executions, ways, waysTaken, unresolved,
            isLowerBound, blocks, share: blocks ? covered / blocks : 0};
}

function fileName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}

function readReport(data) {
    const modules = data.modules.map(([tally, name, id, buildId, unexplained, hasFile]) => (
        {tally: readTally(tally), name, id, buildId, unexplained, hasFile, short: fileName(name)}));
    const moduleOfId = new Map(modules.map(module => [module.id, module]));
    const sources = data.sources.map(([name, isFound], id) => (
        {name, isFound, id, short: fileName(name)}));
    return {
        ...data,
        hasCounts: data.mode !== "hit",
        total: readTally(data.total),
        modules,
        sources,
        files: data.files.map(([tally, name, source]) => (
            {tally: readTally(tally), name, source: sources[source]})),
        functions: data.functions.map(([tally, name, module, address, chunk, state, count], id) => (
            {tally: readTally(tally), name, module: moduleOfId.get(module), address, chunk, id,
             entry: {state: STATES[state], count, isLowerBound: state === STATE_AT_LEAST}})),
    };
}

const report = readReport(JSON.parse(document.getElementById("data").textContent));

const loads = new Map();

/* Each file under data/ calls this. */
function receiveData(name, value) {
    loads.get(name).resolve(value);
}

function loadData(name) {
    if (!loads.has(name)) {
        const load = {};
        loads.set(name, load);
        load.promise = new Promise((resolve, reject) => {
            load.resolve = resolve;
            const fail = () => reject(new Error(
                `data/${name}.js is missing or damaged. Copy the report's whole folder.`));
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
    const [address, size, state, count, end, flags, taken, notTaken, edges, instructions] = fields;
    return {
        index, address, size, count, end, taken, notTaken,
        state: STATES[state],
        isLowerBound: state === STATE_AT_LEAST,
        has: flag => Boolean(flags >> flag & 1),
        edges: edges.map(([kind, to, other]) => ({kind, to, other: readReference(other)})),
        instructions: instructions.map(([length, text, named, source, line]) => (
            {length, text, named: readReference(named), source: report.sources[source], line})),
    };
}

async function loadCode(fn) {
    const code = (await loadData(`code-${fn.chunk}`))[fn.id];
    return {
        ...code,
        blocks: code.blocks.map(readBlock),
        callers: code.callers.map(([caller, address, state]) => (
            {caller: readReference(caller), address, state: STATES[state]})),
    };
}

function readLine([text, mask, count, fn, block], index) {
    const has = name => STATES.some((state, bit) => state === name && mask >> bit & 1);
    const state = has("covered") ? (has("missed") ? "partly" : "covered")
        : ["unknown", "missed", "excluded"].find(has);
    const isLowerBound = Boolean(mask >> STATE_AT_LEAST & 1) || has("unknown");
    return {number: index + 1, text, state, count, isLowerBound, fn: report.functions[fn], block};
}

/* Sets `source.lines`, which is empty if the file was not found. */
function loadSource(source) {
    const loading = source.isFound ? loadData(`source-${source.id}`) : Promise.resolve([]);
    return loading.then(lines => {
        source.lines = source.lines || lines.map(readLine);
    });
}

function functionLink(fn, address) {
    return `#function/${fn.module.id}/${fn.address}` + (address ? `/${address}` : "");
}
