/* Laying a directed graph out in rows, from the top down, after Sugiyama's method. */
/* exported NODE, layOut */
"use strict";

const NODE = {width: 144, height: 40};
const GAP = {across: 16, down: 32};
const SWEEPS = 8;

/* Marks the edges that close a loop. Returns the nodes so that all others lead forwards. */
function orderNodes(nodes) {
    const finished = [];
    function visit(node) {
        node.isOpen = node.isSeen = true;
        for (const edge of node.leaving) {
            edge.isBack = edge.head.isOpen;
            if (!edge.head.isSeen)
                visit(edge.head);
        }
        node.isOpen = false;
        finished.push(node);
    }
    visit(nodes[0]);
    nodes.forEach(node => {
        node.isAside = !node.isSeen;
    });
    nodes.forEach(node => node.isSeen || visit(node));
    return finished.reverse();
}

/* Gives each edge a `chain` from its upper to its lower end, with a point in each row between. */
function assignRows(ordered, edges) {
    for (const node of ordered)
        for (const {head, isBack} of node.leaving)
            head.row = isBack ? head.row : Math.max(head.row, node.row + 1);
    /* What the first node does not lead to sinks down to where it joins in. */
    for (const node of [...ordered].reverse()) {
        const below = node.leaving.filter(edge => !edge.isBack).map(edge => edge.head.row);
        if (node.isAside && below.length)
            node.row = Math.min(...below) - 1;
    }
    const rows = [];
    const add = node => (rows[node.row] = rows[node.row] || []).push(node);
    ordered.forEach(add);
    for (const edge of edges.filter(({tail, head}) => tail !== head)) {
        const [upper, lower] = edge.isBack ? [edge.head, edge.tail] : [edge.tail, edge.head];
        edge.chain = [upper];
        for (let row = upper.row + 1; row < lower.row; row++) {
            edge.chain.push({row, width: 0, x: 0, above: [], below: []});
            add(edge.chain[edge.chain.length - 1]);
        }
        edge.chain.push(lower);
        edge.chain.slice(1).forEach((node, index) => {
            node.above.push(edge.chain[index]);
            edge.chain[index].below.push(node);
        });
    }
    return rows;
}

/* Puts a row's nodes as near to their wishes as they can be without overlapping. */
function packRow(row) {
    const clusters = [];
    let offset = 0;
    row.forEach((node, index) => {
        if (index)
            offset += (row[index - 1].width + node.width) / 2 + GAP.across;
        node.offset = offset;
        let cluster = {first: index, count: 1, sum: node.wish - offset};
        for (let last; (last = clusters[clusters.length - 1]) &&
             last.sum / last.count > cluster.sum / cluster.count; clusters.pop())
            cluster = {...last, count: last.count + cluster.count, sum: last.sum + cluster.sum};
        clusters.push(cluster);
    });
    for (const {first, count, sum} of clusters)
        for (const node of row.slice(first, first + count))
            node.x = sum / count + node.offset;
}

/* Each node moves to the middle of its neighbours, which also untangles most crossings. */
function placeAcross(rows) {
    for (let sweep = 0; sweep <= SWEEPS; sweep++) {
        const goesUp = sweep % 2 === 1;
        for (const row of goesUp ? [...rows].reverse() : rows) {
            for (const node of row) {
                const near = goesUp ? node.below : node.above;
                node.wish = near.length
                    ? near.reduce((sum, other) => sum + other.x, 0) / near.length : node.x;
            }
            packRow(row.sort((left, right) => left.wish - right.wish));
        }
    }
}

/* An edge meets a node on the side that it comes from, and an edge back a little to the right. */
function edgePath({tail, chain, isBack}) {
    const half = NODE.height / 2;
    if (!chain) {
        const x = tail.x + NODE.width / 2;
        return `M${x} ${tail.y + 10}C${x + 20} ${tail.y + 16} ${x + 20} ${tail.y - 16} ` +
            `${x} ${tail.y - 10}`;
    }
    const port = (node, other) => node.x + (node.width
        ? Math.max(-48, Math.min(48, (other.x - node.x) / 4)) + (isBack ? 14 : 0) : 0);
    const points = chain.slice(1).flatMap((lower, index) => [
        [port(chain[index], lower), chain[index].y + half],
        [port(lower, chain[index]), lower.y - half]]);
    return (isBack ? points.reverse() : points).map(([x, y], index, all) => {
        if (index % 2 === 0)
            return `${index ? "L" : "M"}${x} ${y}`;
        const [fromX, fromY] = all[index - 1], middle = (fromY + y) / 2;
        return `C${fromX} ${middle} ${x} ${middle} ${x} ${y}`;
    }).join("");
}

/*
 * `pairs` are the edges, as [tail, head] among `count` nodes, of which the first goes on top.
 * Returns {width, height, centres: [{x, y}], paths}, with an SVG path for each edge.
 */
function layOut(count, pairs) {
    const nodes = Array.from({length: count}, () => (
        {row: 0, x: 0, width: NODE.width, leaving: [], above: [], below: []}));
    const edges = pairs.map(([tail, head]) => ({tail: nodes[tail], head: nodes[head]}));
    edges.forEach(edge => edge.tail.leaving.push(edge));
    const rows = assignRows(orderNodes(nodes), edges), all = rows.flat();
    placeAcross(rows);
    const left = Math.min(...rows.map(([node]) => node.x - node.width / 2));
    for (const node of all) {
        node.x -= left;
        node.y = NODE.height / 2 + node.row * (NODE.height + GAP.down);
    }
    return {
        width: all.reduce((most, node) => Math.max(most, node.x + node.width / 2), 0),
        height: rows.length * (NODE.height + GAP.down) - GAP.down,
        centres: nodes,
        paths: edges.map(edgePath),
    };
}
