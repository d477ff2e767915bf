/* The frame, and which page the address names: #function/MODULE/ADDRESS/BLOCK or #source/N/LINE. */
/* global html, functionPage, overviewPage, plain, report, sourcePage */
"use strict";

const overview = overviewPage();
const reportTitle =
    [...report.modules.slice(0, 3).map(row => plain(row.short)), "ucov"].join(" · ");
let shown = {subject: null, page: null}, overviewScroll = 0;

/* Returns [a function or source, what makes its page, the place within it]. */
function findSubject([kind, first, second, third]) {
    if (kind === "#source")
        return [report.sources[Number(first)], sourcePage, second];
    const isWanted = fn => fn.address === second && fn.module.id === Number(first);
    return [kind === "#function" && report.functions.find(isWanted), functionPage, third];
}

function failurePage(error) {
    const element = html("main", {}, html("div", {class: "warning"}, error.message));
    return {element, title: "Error", select: () => {}};
}

/* The overview is only hidden, so that it keeps its search and order. */
function showPage(subject, page) {
    if (shown.page)
        shown.page.element.remove();
    else
        overviewScroll = scrollY;
    shown = {subject, page};
    overview.hidden = Boolean(page);
    document.title = page ? `${plain(page.title)} · ${reportTitle}` : reportTitle;
    if (page)
        document.body.append(page.element);
    scrollTo(0, page ? 0 : overviewScroll);
}

async function navigate() {
    const address = location.hash, [subject, makePage, place] = findSubject(address.split("/"));
    if (subject !== shown.subject) {
        const page = subject ? await makePage(subject).catch(failurePage) : null;
        if (location.hash !== address)
            return;
        showPage(subject, page);
    }
    if (shown.page)
        shown.page.select(place);
}

history.scrollRestoration = "manual";
document.body.className = report.mode;
document.body.append(html("header", {class: "top"},
    html("a", {class: "brand", href: "#"}, "ucov"),
    html("code", {title: plain(report.command.join(" "))}, plain(report.command.join(" "))),
    report.gaps.length > 0 && html("a", {class: "badge alert", href: "#"}, "incomplete"),
    [report.ending, `${report.mode} mode`, plain(report.engine)].filter(Boolean).map(
        fact => html("span", {class: "badge"}, fact))), overview);
addEventListener("hashchange", navigate);
navigate();
