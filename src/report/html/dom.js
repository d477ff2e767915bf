/* Building elements. Text goes in only as text nodes, so users' names cannot become markup. */
/* exported html, svg, formatNumber */
"use strict";

function fillElement(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith("on"))
            element.addEventListener(name.slice(2), value);
        else if (value !== false && value !== null && value !== undefined)
            element.setAttribute(name, value);
    }
    for (const child of children.flat(Infinity))
        if (child !== false && child !== null && child !== undefined)
            element.append(child);
    return element;
}

/* html("a", {href: "#", onclick: handler}, "text", [children]). False and null are skipped. */
function html(tag, attributes = {}, ...children) {
    return fillElement(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return fillElement(element, attributes, children);
}

const formatNumber = new Intl.NumberFormat("en").format;
