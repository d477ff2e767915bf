/* Functions as rectangles, by size and coverage. A canvas stays quick with tens of thousands. */
/* exported treemap */
/* global html, formatNumber, formatShare, functionLink, plain, report */
"use strict";

/* Each is darker than the one before, so the order shows without any colour vision. */
const SHADES = [
    {label: "0%", fill: "#fbdcb4", ink: "#5b3200", fits: share => share === 0},
    {label: "< 50%", fill: "#a3c8ec", ink: "#0e2a4a", fits: share => share < 0.5},
    {label: "< 80%", fill: "#649fdb", ink: "#07182c", fits: share => share < 0.8},
    {label: "< 100%", fill: "#2e6db8", ink: "#fff", fits: share => share < 1},
    {label: "100%", fill: "#163e75", ink: "#fff", fits: () => true},
];
const UNKNOWN_SHADE = {label: "unknown", fill: "#e9ebef", ink: "#333"};
const MODULE_TITLE_HEIGHT = 18;

function shadeOf(tally) {
    if (tally.unknown && !tally.covered && !tally.missed)
        return UNKNOWN_SHADE;
    return SHADES.find(shade => shade.fits(tally.share));
}

/* The squarified layout: a strip grows for as long as that makes its tiles squarer. */
function squarify(items, sizeOf, {x, y, width, height}) {
    const sorted = items.map(item => ({item, size: sizeOf(item)})).sort((a, b) => b.size - a.size);
    const scale = width * height / sorted.reduce((sum, tile) => sum + tile.size, 0);
    for (let first = 0, end; first < sorted.length; first = end) {
        const isColumn = width >= height, side = isColumn ? height : width;
        let area = 0, worst = Infinity;
        for (end = first; end < sorted.length; end++) {
            const grown = area + sorted[end].size * scale, square = (grown / side) ** 2;
            const ratio = Math.max(sorted[first].size * scale / square,
                                   square / (sorted[end].size * scale));
            if (ratio > worst)
                break;
            [area, worst] = [grown, ratio];
        }
        const thickness = area / side;
        for (let index = first, along = 0; index < end; index++) {
            const length = sorted[index].size * scale / thickness;
            Object.assign(sorted[index], isColumn
                ? {x, y: y + along, width: thickness, height: length}
                : {x: x + along, y, width: length, height: thickness});
            along += length;
        }
        if (isColumn)
            [x, width] = [x + thickness, width - thickness];
        else
            [y, height] = [y + thickness, height - thickness];
    }
    return sorted;
}

function drawLabel(context, text, tile, line) {
    const room = Math.floor((tile.width - 10) / context.measureText("0").width);
    const shown = text.length > room ? text.slice(0, room - 1) + "…" : text;
    if (room >= 4 && tile.height >= 18 + 14 * line)
        context.fillText(shown, tile.x + 5, tile.y + 13 + 14 * line);
}

function drawTile(context, tile) {
    const shade = shadeOf(tile.item.tally);
    const gap = Math.min(1, tile.width / 8, tile.height / 8);
    context.fillStyle = shade.fill;
    context.fillRect(tile.x, tile.y, tile.width - gap, tile.height - gap);
    if (tile.width < 44 || tile.height < 18)
        return;
    context.fillStyle = shade.ink;
    drawLabel(context, plain(tile.item.name), tile, 0);
    drawLabel(context, formatShare(tile.item.tally).replace(".0%", "%"), tile, 1);
}

/* Returns the functions' tiles. */
function drawTreemap(canvas, functions) {
    const box = {x: 0, y: 0, width: canvas.clientWidth, height: canvas.clientHeight};
    canvas.width = box.width * devicePixelRatio;
    canvas.height = box.height * devicePixelRatio;
    const context = canvas.getContext("2d"), style = getComputedStyle(canvas);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${style.getPropertyValue("--mono")}`;

    /* Functions of the source are grouped by file, and their size is in lines. */
    const groups = new Map([...report.modules, ...report.files].map(module => [module, []]));
    functions.filter(fn => fn.tally.bytes).forEach(
        fn => groups.get(fn.module || fn.source).push(fn));
    const modules = [...groups.keys()].filter(module => groups.get(module).length);
    const bytesOf = module => groups.get(module).reduce((sum, fn) => sum + fn.tally.bytes, 0);
    return squarify(modules, bytesOf, box).flatMap(area => {
        if (modules.length > 1 && area.height > 2 * MODULE_TITLE_HEIGHT && area.width > 12) {
            context.fillStyle = style.color;
            drawLabel(context, plain(area.item.short), area, 0);
            area.y += MODULE_TITLE_HEIGHT;
            area.height -= MODULE_TITLE_HEIGHT;
            area.width -= 3;
        }
        const tiles = squarify(groups.get(area.item), fn => fn.tally.bytes, area);
        tiles.forEach(tile => drawTile(context, tile));
        return tiles;
    });
}

function describeTile(tip, outline, tile, event) {
    tip.hidden = outline.hidden = !tile;
    if (!tile)
        return;
    const {name, tally} = tile.item;
    tip.replaceChildren(html("code", {}, plain(name)), html("div", {},
        `${formatShare(tally)}: ${formatNumber(tally.covered)} of ${formatNumber(tally.blocks)} ` +
        (tile.item.module ? `blocks, ${formatNumber(tally.bytes)} bytes` : "lines")));
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${event.clientY + 16}px`;
    Object.assign(outline.style, {left: `${tile.x}px`, top: `${tile.y}px`,
                                  width: `${tile.width}px`, height: `${tile.height}px`});
}

/* Returns {element, legend, show(functions)}. */
function treemap() {
    let functions = [], tiles = [];
    const tip = html("div", {class: "tip", hidden: ""});
    const outline = html("div", {class: "outline", hidden: ""});
    const tileAt = ({offsetX: x, offsetY: y}) => tiles.find(tile =>
        x >= tile.x && x < tile.x + tile.width && y >= tile.y && y < tile.y + tile.height);
    const canvas = html("canvas", {
        role: "img",
        "aria-label": "Functions by size and coverage. The table below has the same figures.",
        onmousemove: event => describeTile(tip, outline, tileAt(event), event),
        onmouseleave: () => describeTile(tip, outline, null),
        onclick: event => {
            const tile = tileAt(event);
            describeTile(tip, outline, null);
            if (tile)
                location.hash = tile.item.module ? functionLink(tile.item)
                    : `#source/${tile.item.source.id}/${tile.item.line}`;
        },
    });
    function show(newFunctions) {
        functions = newFunctions;
        if (canvas.clientWidth)
            tiles = drawTreemap(canvas, functions);
    }
    new ResizeObserver(() => show(functions)).observe(canvas);
    const hasUnknown = report.functions.some(fn => shadeOf(fn.tally) === UNKNOWN_SHADE);
    const legend = html("span", {class: "legend push"},
        [...SHADES, ...hasUnknown ? [UNKNOWN_SHADE] : []].map(shade => html(
            "span", {}, html("i", {style: `background: ${shade.fill}`}), shade.label)));
    return {element: html("div", {class: "treemap"}, canvas, outline, tip), legend, show};
}
