/* A function's control-flow graph, drawn from Graphviz's geometry, to drag and zoom. */
/* exported graphView */
/* global EDGE, END, FLAG, html, svg, formatCount, functionLink, plain, report */
"use strict";

/* As in graphviz.c. */
const NODE = {width: 144, height: 40};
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

function drawNode(fn, block, x, y) {
    const count = block.state === "covered" && formatCount(block) &&
        `${block.isLowerBound ? "≥" : ""}${formatCompact(block.count)}×`;
    return svg("a", {href: functionLink(fn, block.address), class: `node ${block.state}`,
                     transform: `translate(${x - NODE.width / 2} ${y - NODE.height / 2})`},
        svg("rect", {...NODE, rx: 5}),
        svg("text", {x: 6, y: 16, class: "title"}, `${SIGNS[block.state]} ${block.address}`),
        count && svg("text", {x: NODE.width - 6, y: 16, "text-anchor": "end"}, count),
        svg("text", {x: 6, y: 31}, nodeCaption(block)));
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

function drawEdge(from, to, points) {
    const state = edgeState(from, to);
    return svg("path", {class: `edge ${state}`, "marker-end": `url(#arrow-${state})`,
                        d: `M${points.slice(0, 2)}C${points.slice(2)}`});
}

function drawGraph(fn, blocks, [[, height], ...parts]) {
    const flip = points => points.map((value, index) => index % 2 ? height - value : value);
    const arrow = state => svg("marker", {
        id: `arrow-${state}`, class: `arrow ${state}`, viewBox: "0 0 8 8", refX: 7, refY: 4,
        markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse", orient: "auto",
    }, svg("path", {d: "M0 0L8 4L0 8z"}));
    const nodes = [];
    for (const [index, ...centre] of parts.filter(part => part.length === 3)) {
        const [x, y] = flip(centre);
        nodes[index] = {x, y, element: drawNode(fn, blocks[index], x, y)};
    }
    const edges = parts.filter(part => part.length > 3).map(
        ([tail, head, ...points]) => drawEdge(blocks[tail], blocks[head], flip(points)));
    return {nodes, group: svg("g", {}, ["open", "missed"].map(arrow), edges,
                              nodes.map(node => node.element))};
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

function missingGraph() {
    return {select: () => {}, buttons: [], element: html("p", {}, report.hasGraphviz
        ? "No graph was drawn, because Graphviz would take too long. A report with --function " +
          "spends its time on fewer functions, and 'ucov blocks --dot' writes any one graph."
        : "Install Graphviz and write the report again to see control-flow graphs.")};
}

/* Returns {element, buttons, select(block or null)}; the first select() places the graph. */
function graphView(fn, {blocks, layout}) {
    if (!layout)
        return missingGraph();
    const [width, height] = layout[0], {nodes, group} = drawGraph(fn, blocks, layout);
    const element = svg("svg", {class: "graph"}, group), view = camera(element, group);
    const fitting = () => Math.min(1.1, element.clientWidth / (width + 32),
                                   element.clientHeight / (height + 32));
    const fit = () => view.look(width / 2, height / 2, fitting());
    let isPlaced = false;
    function place() {
        const entry = nodes[blocks.findIndex(block => block.address === fn.address)] || nodes[0];
        /* The whole width if the text stays readable, and else the entry at the top. */
        const acrossScale = Math.min(0.9, element.clientWidth / (width + 32));
        const scale = Math.max(fitting(), acrossScale, 0.7);
        const isNarrow = width * scale < element.clientWidth;
        view.look(isNarrow ? width / 2 : entry.x, scale === fitting() ? height / 2
            : entry.y + (element.clientHeight / 2 - 40) / scale, scale);
        isPlaced = true;
    }
    function select(block) {
        if (!isPlaced)
            place();
        nodes.forEach((node, index) =>
            node.element.classList.toggle("selected", blocks[index] === block));
        if (block && !view.sees(nodes[block.index].x, nodes[block.index].y))
            view.look(nodes[block.index].x, nodes[block.index].y);
    }
    const buttons = html("span", {class: "push buttons"},
        html("button", {"aria-label": "Zoom out", onclick: () => view.zoom(1 / 1.4)}, "−"),
        html("button", {"aria-label": "Zoom in", onclick: () => view.zoom(1.4)}, "+"),
        html("button", {onclick: fit}, "Fit"));
    return {element, buttons, select};
}
