// The Calls view: statistics of findings by day and by tag, and the list of matching calls.
import { encodeQuery, fetchJson } from "./api.js";
import { formatTags, renderCallDetailView } from "./call-detail-view.js";
import { computeAxisMaximum, createBars, createDailyChart } from "./charts.js";
import {
  createAlert,
  createEmptyState,
  createField,
  createForm,
  createHeading,
  createTable,
  createTableRow,
} from "./components.js";
import { createElement } from "./dom.js";
import {
  ANY_FINDING,
  buildDailyCounts,
  computeFindingFraction,
  listFindingTypes,
  sumDailyCounts,
} from "./finding-counts.js";
import {
  createFindingBadge,
  createNoFindingsBadge,
  fetchCatalog,
  getDefinition,
} from "./findings.js";
import { formatDate, formatDateTime, formatDuration, formatPercent } from "./formatting.js";
import { DISPLAY_NAMES, LABEL_NAMES } from "./labels.js";

const NO_FINDINGS = "none";
const ANY_FINDING_SERIES = { type: ANY_FINDING, title: "Any finding" };
const MAX_TYPES_PER_TAG_VALUE = 2;
const DAY_MS = 86_400_000;
const DEFAULT_PERIOD_DAYS = 30;
const PERIOD_NAMES = { 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days", 365: "Last year" };
const TAG_FILTER_PATTERN = /^[\w .-]+=./;

/**
 * The query parameters of `#calls`. All are optional.
 * @typedef {Object} CallFilters
 * @property {string} id Shows this call instead of the statistics.
 * @property {string} period Number of days in the statistics; a key of `PERIOD_NAMES`.
 * @property {string} until Last UTC date of the period, as YYYY-MM-DD; today by default.
 * @property {string} day Restricts the list to this UTC date.
 * @property {string} finding Restricts the list to this finding type, "any" or "none". A type
 *   also selects what the charts show.
 * @property {string} label Restricts the list to this label or status.
 * @property {string} tag Restricts the list and the daily chart to this "name=value".
 * @property {string} by The tag name by which the table groups calls.
 */

/**
 * Fetches and renders the Calls view.
 * @param {{query: CallFilters}} context
 * @returns {Promise<import("./dom.js").Content>}
 */
export async function renderCallsView({ query: filters }) {
  if (filters.id) return renderCallDetailView(filters.id);

  const days = listPeriodDays(filters);
  const dateRange = { since: days[0], until: days.at(-1) };
  const listQuery = buildListQuery(filters, dateRange);
  const [catalog, statistics, firstPage] = await Promise.all([
    fetchCatalog(),
    fetchJson("stats", { query: { ...dateRange, tag: filters.tag } }),
    fetchJson("calls", { query: listQuery }),
  ]);

  const header = [
    createHeading("Calls", "Stored calls by UTC day. Choose a day or a tag to list its calls."),
    createFilterToolbar(filters, days.length, catalog),
  ];
  const dailyCounts = buildDailyCounts(statistics.days, statistics.finding_days);
  if (sumDailyCounts(dailyCounts).callCount === 0) {
    return [header, await renderEmptyState(filters)];
  }
  return [
    header,
    createSummaryCard(filters, days, dailyCounts, catalog),
    await renderTagCard(filters, days, statistics.tag_names, catalog),
    createElement(
      "section.card",
      createElement("h2", "Newest first"),
      createCallList(filters, listQuery, firstPage, catalog),
    ),
  ];
}

/** Returns the period's UTC dates in ascending order. */
function listPeriodDays(filters) {
  const dayCount = filters.period in PERIOD_NAMES ? Number(filters.period) : DEFAULT_PERIOD_DAYS;
  const lastDayMs = filters.until ? Date.parse(filters.until) : Date.now();
  const firstDayMs = lastDayMs - (dayCount - 1) * DAY_MS;
  return Array.from({ length: dayCount }, (_, index) => formatDate(firstDayMs + index * DAY_MS));
}

/** Returns the query of GET /calls, whose `until` is exclusive; `dateRange` is inclusive. */
function buildListQuery(filters, dateRange) {
  const firstDay = filters.day || dateRange.since;
  const lastDay = filters.day || dateRange.until;
  const followingDay = formatDate(Date.parse(lastDay) + DAY_MS);
  return {
    tag: filters.tag,
    finding: filters.finding,
    label: filters.label,
    since: `${firstDay}T00:00:00Z`,
    until: `${followingDay}T00:00:00Z`,
  };
}

/** Returns the view's URL for `filters` with `overrides` applied. "" removes a filter. */
function buildUrl(filters, overrides = {}) {
  return `#calls?${encodeQuery({ ...filters, ...overrides })}`;
}

function createFilterToolbar(filters, periodDays, catalog) {
  function handleSearch(formData) {
    const text = formData.get("text").trim();
    location.hash = TAG_FILTER_PATTERN.test(text)
      ? buildUrl(filters, { tag: text })
      : buildUrl({ id: text });
  }

  function createRemovalChip(filterName) {
    const href = buildUrl(filters, { [filterName]: "" });
    return createElement(
      "a.chip",
      { href, title: "Remove this filter" },
      `${filters[filterName]} ✕`,
    );
  }

  const periodOptions = Object.entries(PERIOD_NAMES);
  const findingOptions = [
    ["", "All calls"],
    [ANY_FINDING, ANY_FINDING_SERIES.title],
    [NO_FINDINGS, "No findings"],
    ...catalog.values().map(({ type, title }) => [type, title]),
  ];
  const labelOptions = [["", "Any"], ...Object.entries(DISPLAY_NAMES)];
  const searchInput = createElement("input", {
    name: "text",
    required: true,
    placeholder: "call id, or tag=value",
  });
  const activeFilterNames = ["tag", "day", "until"].filter((name) => filters[name]);
  return createElement(
    ".toolbar",
    createField("Period", createFilterSelect(filters, "period", periodOptions, String(periodDays))),
    createField("Finding", createFilterSelect(filters, "finding", findingOptions, filters.finding)),
    createField("Class", createFilterSelect(filters, "label", labelOptions, filters.label)),
    createForm(handleSearch, createElement("div", createField("Find", searchInput))),
    createElement(".chips", activeFilterNames.map(createRemovalChip)),
  );
}

/** `options` holds [value, text] pairs. The id lets the router restore focus after rendering. */
function createFilterSelect(filters, filterName, options, selectedValue) {
  function handleChange(event) {
    location.hash = buildUrl(filters, { [filterName]: event.target.value });
  }

  const optionElements = options.map(([value, text]) =>
    createElement("option", { value, selected: value === selectedValue }, text),
  );
  return createElement("select", { id: filterName, onchange: handleChange }, optionElements);
}

async function renderEmptyState(filters) {
  const page = await fetchJson("calls", { query: { limit: 1 } });
  const [newestCall] = page.calls;
  if (newestCall) {
    const href = buildUrl(filters, { until: formatDate(newestCall.started_at), tag: "", day: "" });
    const link = createElement("a", { href }, "go to the newest calls");
    return createEmptyState("No calls match", "Widen the period, or ", link, ".");
  }
  const command = `curl -F file=@call.wav -F call_id=42 -F carrier=Acme ${location.host}/calls`;
  return createEmptyState(
    "No calls are stored yet",
    "Store one with ",
    createElement("code", command),
    " or a directory with ",
    createElement("code", "callgrade import"),
    ".",
  );
}

/** Returns what the charts show: the filter's finding type, or else any finding. */
function selectSeries(filters, catalog) {
  const hasTypeFilter = filters.finding && ![ANY_FINDING, NO_FINDINGS].includes(filters.finding);
  return hasTypeFilter ? getDefinition(catalog, filters.finding) : ANY_FINDING_SERIES;
}

function createSummaryCard(filters, days, dailyCounts, catalog) {
  const totals = sumDailyCounts(dailyCounts);
  const series = selectSeries(filters, catalog);
  const anyFindingChip = createElement(
    "a.chip",
    { href: buildUrl(filters, { finding: ANY_FINDING }) },
    createElement("strong", ANY_FINDING_SERIES.title),
    createFindingCount(totals, ANY_FINDING),
  );
  const typeChips = listFindingTypes(totals).map((type) =>
    createFindingChip(filters, totals, type, catalog),
  );
  return createElement(
    "section.card",
    createElement(
      ".title",
      createElement("h2", `Share of calls: ${series.title}`),
      createElement("span.muted", `${totals.callCount.toLocaleString()} calls`),
    ),
    createElement(".chips", anyFindingChip, typeChips),
    createDailyChart(days, dailyCounts, series, (day) => buildUrl(filters, { day })),
  );
}

function createFindingChip(filters, counts, type, catalog) {
  return createElement(
    "a.chip",
    { href: buildUrl(filters, { finding: type }) },
    createFindingBadge(catalog, type),
    createFindingCount(counts, type),
  );
}

/** Returns content such as "25% (3)". */
function createFindingCount(counts, type) {
  return [
    formatPercent(computeFindingFraction(counts, type)),
    createElement("span.muted", ` (${(counts.byFinding[type] ?? 0).toLocaleString()})`),
  ];
}

/** Renders one row per value of a tag, most affected first, or null if no call has a tag. */
async function renderTagCard(filters, days, tagNames, catalog) {
  const tagName = filters.by ?? tagNames[0];
  if (!tagName) return null;
  const statistics = await fetchJson("stats", {
    query: { since: days[0], until: days.at(-1), by: tagName },
  });
  const series = selectSeries(filters, catalog);
  const groups = Object.entries(statistics.groups).map(([tagValue, labelDays]) => {
    const dailyCounts = buildDailyCounts(labelDays, statistics.finding_groups[tagValue]);
    const totals = sumDailyCounts(dailyCounts);
    return { tagValue, dailyCounts, totals, fraction: computeFindingFraction(totals, series.type) };
  });
  groups.sort((first, second) => second.fraction - first.fraction);
  const barCounts = groups.flatMap((group) => Object.values(group.dailyCounts));
  const axisMaximum = computeAxisMaximum(barCounts, series);

  const rows = groups.map(({ tagValue, dailyCounts, totals }) => {
    const tagFilters = { ...filters, tag: `${tagName}=${tagValue}` };
    const typeChips = listFindingTypes(totals)
      .slice(0, MAX_TYPES_PER_TAG_VALUE)
      .map((type) => createFindingChip(tagFilters, totals, type, catalog));
    return [
      createElement("a", { href: buildUrl(tagFilters) }, tagValue),
      totals.callCount.toLocaleString(),
      createElement(
        "a.count-link",
        { href: buildUrl(tagFilters, { finding: series.type }) },
        createFindingCount(totals, series.type),
      ),
      createElement(".chips", typeChips),
      createBars(days, dailyCounts, series, axisMaximum),
    ];
  });
  const tagOptions = tagNames.map((name) => [name, name]);
  return createElement(
    "section.card",
    createElement(
      ".title",
      createElement("h2", "By tag"),
      createField("Tag", createFilterSelect(filters, "by", tagOptions, tagName)),
    ),
    createTable([tagName, "Calls", series.title, "Most frequent", "By day"], rows),
  );
}

function createCallList(filters, listQuery, firstPage, catalog) {
  if (firstPage.calls.length === 0) {
    return createElement("p.muted", "No call matches every filter. Remove one above.");
  }
  const rows = firstPage.calls.map((call) => createCallCells(filters, call, catalog));
  const table = createTable(["Started", "Call", "Findings", "Duration", "Tags"], rows);
  let cursor = firstPage.next;

  async function appendNextPage({ target: button }) {
    try {
      const page = await fetchJson("calls", { query: { ...listQuery, cursor } });
      const newRows = page.calls.map((call) =>
        createTableRow(createCallCells(filters, call, catalog)),
      );
      table.querySelector("tbody").append(...newRows);
      cursor = page.next;
      button.hidden = !cursor;
    } catch (error) {
      button.replaceWith(createAlert(error.message));
    }
  }

  return [table, cursor && createElement("button", { onclick: appendNextPage }, "Show more")];
}

function createCallCells(filters, call, catalog) {
  const tagLinks = formatTags(call.tags).map((tag) =>
    createElement("a.chip", { href: buildUrl(filters, { tag }) }, tag),
  );
  const findingBadges =
    call.findings.length > 0
      ? call.findings.map((type) => createFindingBadge(catalog, type))
      : createNoFindingsBadge(call.label in LABEL_NAMES ? "ok" : call.label);
  return [
    createElement("span.start-time", formatDateTime(call.started_at)),
    createElement("a.call-link", { href: buildUrl({ id: call.call_id }) }, call.call_id),
    createElement(".badges", findingBadges),
    formatDuration(call.duration_s),
    createElement(".chips", tagLinks),
  ];
}
