// Controls that narrow a list. Each keeps its value in the URL.

import { h } from "../dom.js";
import { navigate, route, urlWith } from "../router.js";
import { number } from "../words.js";
import { table } from "./blocks.js";
import { icon } from "./icons.js";
import { empty, nothingMatches } from "./states.js";
import { STANDINGS, glyph, tallied } from "./status.js";

const FIRST_PAGE = { offset: null, clusterOffset: null };

export const filteredUrl = (changes) => urlWith({ ...FIRST_PAGE, ...changes });

export function searchBox(label) {
  const oninput = ({ target }) =>
    navigate(filteredUrl({ search: target.value }), { replace: true });
  const value = route().query.search;
  const input = { type: "search", placeholder: label, "aria-label": label, maxlength: 200 };
  return h(
    "div.search",
    icon("search"),
    h("input", { ...input, value, oninput, autocomplete: "off", spellcheck: "false" }),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
}

/** A menu for one parameter. A value from the URL is offered even if nothing has it. */
export function menu(label, parameter, none, values) {
  const value = route().query[parameter] ?? "";
  const options = [...new Set(["", ...values, value])].map((it) =>
    h("option", { key: it, value: it }, it || none),
  );
  const onchange = ({ target }) => navigate(filteredUrl({ [parameter]: target.value }));
  return h("select", { "aria-label": label, class: value && "chosen", value, onchange }, options);
}

function chip(parameter, value, count, ...label) {
  const isChosen = (route().query[parameter] ?? "") === value;
  const href = filteredUrl({ [parameter]: isChosen ? null : value });
  const attributes = { href, class: !count && "none", "aria-current": isChosen && "true" };
  return h("a.chip", attributes, label, " ", h("b", number(count)));
}

/** `counts` has the number of items with each value of the parameter. */
export function chips(label, parameter, counts) {
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const each = Object.entries(counts).map(([value, count]) => chip(parameter, value, count, value));
  return h("nav.chips", { "aria-label": label }, chip(parameter, "", all, "All"), each);
}

export function standingChips(tally) {
  const each = STANDINGS.map((it) => chip("health", it, tallied(tally, it), glyph(it), it));
  return h("nav.chips", { "aria-label": "Health" }, each);
}

export function offsetOf(parameter) {
  return Math.max(0, Number.parseInt(route().query[parameter], 10) || 0);
}

export function pager(noun, parameter, size, total) {
  const offset = offsetOf(parameter);
  if (total <= size && !offset) return null;
  const step = (label, shape, to, isPossible) => {
    const onclick = ({ target }) => {
      if (!isPossible) return;
      navigate(urlWith({ [parameter]: to || null }));
      const list = target.closest(".card");
      if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
    };
    const names = { "aria-label": `${label} ${noun}`, "aria-disabled": String(!isPossible) };
    return h("button", { ...names, onclick }, icon(shape));
  };
  const end = Math.min(offset + size, total);
  const range = offset < total ? `${number(offset + 1)}–${number(end)}` : "0";
  return h(
    "div.pager",
    h("span", `${range} of ${number(total)} ${noun}`),
    step("Previous", "left", Math.max(0, Math.min(offset, total) - size), offset > 0),
    step("Next", "right", offset + size, end < total),
  );
}

/** For a page that has no items although the list has some, as after a list has shrunk. */
function pastTheEnd(parameter) {
  const first = h("a.button", { href: urlWith({ [parameter]: null }) }, "Go to the first page");
  return empty("search", "This page is past the end", h("p", "The list is not that long."), first);
}

/** For an empty page of a filtered list. `href` leads to the list without filters. */
export const emptyPage = (total, href) => (total ? pastTheEnd("offset") : nothingMatches(href));

/** One page of a list that the server sends whole. */
export function pagedTable(items, columns, { noun, parameter = "offset", size = 10, keyOf }) {
  const offset = offsetOf(parameter);
  return [
    offset && offset >= items.length
      ? pastTheEnd(parameter)
      : table(items.slice(offset, offset + size), columns, keyOf),
    h("footer", pager(noun, parameter, size, items.length)),
  ];
}
