/* The frame, and which page the address names: #function/MODULE/ADDRESS/BLOCK or #source/N/LINE. */
/* global html, functionPage, overviewPage, plain, report, sourcePage */
"use strict";

const MOST_VISITS = 100;

const overview = {element: overviewPage(), select: () => true};
const reportTitle =
    [...report.modules.slice(0, 3).map(row => plain(row.short)), "ucov"].join(" · ");
const pageHolder = html("div", {}, overview.element);

/* What each entry of the browser's history showed, so that Back finds it as it was left. */
const visits = new Map();
let shown = {subject: report, page: overview};

function messagePage(title, message) {
    const element = html("main", {}, html("div", {class: "warning", role: "alert"}, message),
                         html("a", {href: "#"}, "← Overview"));
    return {element, title, select: () => true};
}

function deadLinkPage() {
    return messagePage("Not found", `This report has nothing at ${plain(location.hash)}. The ` +
                       "link may belong to a report of another build, or with other filters.");
}

/* Returns [the report, a function or a source; what makes its page; the place within it]. */
function findSubject([kind, first, second, third]) {
    if (kind === "#source")
        return [/^\d+$/.test(first) && report.files[Number(first)], sourcePage, second];
    const isWanted = fn => fn.address === second && String(fn.module.id) === first;
    if (kind === "#function")
        return [report.functions.find(isWanted), functionPage, third];
    return [kind === "" && report, async () => overview];
}

function noteView(visit) {
    const root = visit.page.element;
    visit.view = {
        top: scrollY,
        tab: root.querySelector("[role=tab][aria-selected=true]"),
        scrolls: [...root.querySelectorAll(".listing")].map(
            element => [element, element.scrollLeft, element.scrollTop]),
        focus: document.activeElement,
    };
}

function restoreView({top, tab, scrolls, focus}) {
    if (tab && tab.getAttribute("aria-selected") !== "true")
        tab.click();
    scrolls.forEach(([element, x, y]) => element.scrollTo(x, y));
    scrollTo(0, top);
    if (focus && focus.isConnected)
        focus.focus({preventScroll: true});
}

function show(visit) {
    if (visit.page !== shown.page) {
        pageHolder.replaceChildren(visit.page.element);
        scrollTo(0, visit.page === overview ? overview.top || 0 : 0);
    }
    document.title = [visit.page.title && plain(visit.page.title), reportTitle]
        .filter(Boolean).join(" · ");
    shown = visit;
}

async function navigate() {
    const address = location.hash, [subject, makePage, place] = findSubject(address.split("/"));
    noteView(shown);
    if (shown.page === overview)
        overview.top = scrollY;
    let visit = visits.get(history.state);
    if (!visit) {
        const page = !subject ? deadLinkPage() : subject === shown.subject ? shown.page
            : await makePage(subject).catch(error => messagePage("Error", error.message));
        if (location.hash !== address)
            return;
        visit = {subject, page};
        history.replaceState(Math.random(), "");
        visits.set(history.state, visit);
        if (visits.size > MOST_VISITS)
            visits.delete(visits.keys().next().value);
    }
    show(visit);
    if (!visit.page.select(place))
        show({page: deadLinkPage()});
    else if (visit.view)
        restoreView(visit.view);
}

history.scrollRestoration = "manual";
document.body.className = report.mode;
document.body.append(html("header", {class: "top"},
    html("a", {class: "brand", href: "#"}, "ucov"),
    html("code", {title: plain(report.command.join(" "))}, plain(report.command.join(" "))),
    report.gaps.length > 0 && html("a", {class: "badge alert", href: "#"}, "incomplete"),
    [report.label, report.ending, `${report.mode} mode`, report.engine].filter(Boolean).map(
        fact => html("span", {class: "badge"}, plain(fact)))), pageHolder);
addEventListener("hashchange", navigate);
navigate();
