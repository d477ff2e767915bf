/* A function's control-flow graph, or a part of it, to drag and zoom. */
/* exported graphView */
/* global EDGE, END, FLAG, NODE, html, svg, formatCount, formatNumber, functionLink, layOut,
   plain */
"use strict";

/* A larger function is drawn a part at a time, around the selected block. */
const WHOLE_GRAPH_BLOCKS = 200, PART_BLOCKS = 60;
const NODE_CHARACTERS = 20;
const SIGNS = {covered: "✓", missed: "✗", unknown: "?", excluded: "–"};
const formatCompact = new Intl.NumberFormat("en", {notation: "compact"}).format;

/* Where it calls or leaves to, or else its last instruction. */
function nodeCaption(block) {
    const leaving = block.edges.find(edge => edge.other);
    const last = block.instructions[block.instructions.length - 1];
    const verb = leaving && leaving.kind === EDGE.call ? "call" : "→";
    const text = leaving ? `${verb} ${plain(leaving.other.name)}`
        : block.has(FLAG.unresolved) ? "unresolved jump"
        : last ? last.text.replace(/\s+/, " ") : `${block.size} bytes`;
    return text.length > NODE_CHARACTERS ? text.slice(0, NODE_CHARACTERS - 1) + "…" : text;
}

function drawNode(fn, block, {x, y}, hiddenCount) {
    const count = block.state === "covered" && formatCount(block) &&
        `${block.isLowerBound ? "≥" : ""}${formatCompact(block.count)}×`;
    return svg("a", {href: functionLink(fn, block.address), class: `node ${block.state}`,
                     transform: `translate(${x - NODE.width / 2} ${y - NODE.height / 2})`},
        svg("rect", {...NODE, rx: 5}),
        svg("text", {x: 6, y: 16, class: "title"}, `${SIGNS[block.state]} ${block.address}`),
        count && svg("text", {x: NODE.width - 6, y: 16, "text-anchor": "end"}, count),
        svg("text", {x: 6, y: 31}, nodeCaption(block)),
        hiddenCount > 0 && svg("text", {x: NODE.width, y: NODE.height + 11, class: "beyond",
                                        "text-anchor": "end"}, `+${hiddenCount}`));
}

/* Without counts, an edge between two covered blocks may or may not have been taken. */
function edgeState(from, to) {
    if (from.state === "missed" || to.state === "missed")
        return "missed";
    if (from.end !== END.branch || from.taken === null || from.notTaken === null)
        return "open";
    const count = from.edges.filter(edge => edge.to === to.address).reduce(
        (sum, edge) => sum + (edge.kind === EDGE.jump ? from.taken : from.notTaken), 0);
    return count || from.isLowerBound || from.state !== "covered" ? "open" : "missed";
}

/* For each block, those that it leads to within the function, and all its neighbours. */
function connect(blocks) {
    const byAddress = new Map(blocks.map(block => [block.address, block]));
    const links = new Map(blocks.map(block => [block, {targets: [], near: new Set()}]));
    for (const block of blocks) {
        const own = links.get(block);
        own.targets = block.edges.filter(edge => !edge.other).map(edge => byAddress.get(edge.to));
        own.targets.forEach(target => own.near.add(target));
    }
    for (const block of blocks)
        links.get(block).targets.forEach(target => links.get(target).near.add(block));
    return links;
}

/* The nearest blocks first. A switch adds only some of its many, unless it is the centre. */
function partAround(centre, links) {
    const part = new Set([centre]);
    for (const block of part) {
        const most = block === centre ? PART_BLOCKS / 2 : 4;
        const fresh = [...links.get(block).near].filter(other => !part.has(other));
        fresh.slice(0, Math.min(most, PART_BLOCKS - part.size)).forEach(other => part.add(other));
    }
    return [...part];
}

/* Returns {width, height, nodes, elements}. `nodes` maps each block to {x, y, element, isWhole}. */
function drawGraph(fn, blocks, links) {
    const indexes = new Map(blocks.map((block, index) => [block, index]));
    const pairs = blocks.flatMap(block => links.get(block).targets.filter(
        target => indexes.has(target)).map(target => [block, target]));
    const {width, height, centres, paths} = layOut(
        blocks.length, pairs.map(pair => pair.map(block => indexes.get(block))));
    const nodes = new Map(blocks.map((block, index) => {
        const hidden = [...links.get(block).near].filter(other => !indexes.has(other)).length;
        const {x, y} = centres[index];
        return [block, {x, y, isWhole: !hidden, element: drawNode(fn, block, {x, y}, hidden)}];
    }));
    const edges = pairs.map(([from, to], index) => svg("path", {
        class: `edge ${edgeState(from, to)}`, d: paths[index],
        "marker-end": `url(#arrow-${edgeState(from, to)})`}));
    const elements = [...edges, ...[...nodes.values()].map(node => node.element)];
    return {width, height, nodes, elements};
}

function arrowhead(state) {
    return svg("marker", {
        id: `arrow-${state}`, class: `arrow ${state}`, viewBox: "0 0 8 8", refX: 7, refY: 4,
        markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto",
    }, svg("path", {d: "M0 0L8 4L0 8z"}));
}

/* Lets the mouse move `group` within `canvas`. Returns the moves that buttons and links make. */
function camera(canvas, group) {
    let x = 0, y = 0, scale = 1, dragged = 0;
    const apply = () => group.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    function zoom(factor, aroundX = canvas.clientWidth / 2, aroundY = canvas.clientHeight / 2) {
        const limited = Math.min(3, Math.max(0.01, scale * factor)) / scale;
        [x, y] = [aroundX - (aroundX - x) * limited, aroundY - (aroundY - y) * limited];
        scale *= limited;
        apply();
    }
    function look(atX, atY, newScale = scale) {
        scale = newScale;
        [x, y] = [canvas.clientWidth / 2 - atX * scale, canvas.clientHeight / 2 - atY * scale];
        apply();
    }
    canvas.onwheel = event => {
        event.preventDefault();
        zoom(Math.exp(-event.deltaY / 500), event.offsetX, event.offsetY);
    };
    canvas.onpointerdown = () => {
        dragged = 0;
    };
    canvas.onpointermove = ({buttons, movementX, movementY}) => {
        if (!buttons)
            return;
        dragged += Math.abs(movementX) + Math.abs(movementY);
        [x, y] = [x + movementX, y + movementY];
        apply();
    };
    /* The end of a drag is no click on a block. */
    canvas.onclick = () => dragged < 5;
    canvas.ondragstart = () => false;
    const sees = (atX, atY) => Math.abs(atX * scale + x - canvas.clientWidth / 2) <
        canvas.clientWidth / 2 && Math.abs(atY * scale + y - canvas.clientHeight / 2) <
        canvas.clientHeight / 2;
    return {zoom, look, sees};
}

/* Returns {element, buttons, select(block or null)}; the first select() draws the graph. */
function graphView(fn, {blocks}) {
    const group = svg("g"), caption = html("span", {class: "faint part"}), links = connect(blocks);
    const element = svg("svg", {class: "graph"}, ["open", "missed"].map(arrowhead), group);
    const view = camera(element, group), isWhole = blocks.length <= WHOLE_GRAPH_BLOCKS;
    const entry = blocks.find(block => block.address === fn.address) || blocks[0];
    let graph = null;
    const fitting = () => Math.min(1.1, element.clientWidth / (graph.width + 32),
                                   element.clientHeight / (graph.height + 32));
    const fit = () => view.look(graph.width / 2, graph.height / 2, fitting());
    function draw(centre) {
        const part = isWhole ? [...blocks] : partAround(centre, links);
        const rank = block => block === entry ? -1 : block.index;
        part.sort((left, right) => rank(left) - rank(right));
        graph = drawGraph(fn, part, links);
        group.replaceChildren(...graph.elements);
        caption.textContent = isWhole ? "" : `${part.length} of ${formatNumber(blocks.length)} ` +
            "blocks; + leads to more";
        /* The whole width if the text stays readable, and else the entry at the top. */
        const acrossScale = Math.min(0.9, element.clientWidth / (graph.width + 32));
        const scale = Math.max(fitting(), acrossScale, 0.7), {x, y} = graph.nodes.get(centre);
        const drop = centre === entry ? (element.clientHeight / 2 - 40) / scale : 0;
        view.look(graph.width * scale < element.clientWidth ? graph.width / 2 : x,
                  scale === fitting() ? graph.height / 2 : y + drop, scale);
    }
    function select(block) {
        if (!graph || block && !(graph.nodes.get(block) || {}).isWhole)
            draw(block || entry);
        graph.nodes.forEach(
            (node, each) => node.element.classList.toggle("selected", each === block));
        const node = graph.nodes.get(block);
        if (node && !view.sees(node.x, node.y))
            view.look(node.x, node.y);
    }
    const buttons = html("span", {class: "push buttons"},
        html("button", {"aria-label": "Zoom out", onclick: () => view.zoom(1 / 1.4)}, "−"),
        html("button", {"aria-label": "Zoom in", onclick: () => view.zoom(1.4)}, "+"),
        html("button", {onclick: fit}, "Fit"));
    return {element, buttons: [caption, buttons], select};
}
