// The parts of the page that are text: the listing, the status, the bytes and the lists.

const LISTED_STEPS = 60;
const DUMP_ROWS = 7;
const CHIPS_PER_LIST = 5;
const MAX_LISTS_SHOWN = 40;

/**
 * Lists the steps around the present one.
 * @param {Timeline} timeline
 * @param {(step: number) => void} goTo
 */
function showListing(timeline, goTo) {
  const { script, step: present } = timeline;
  const first = clamp(present - LISTED_STEPS / 2, 0, Math.max(0, script.length - LISTED_STEPS));
  const last = Math.min(script.length, first + LISTED_STEPS);
  /**
   * @param {number} step
   * @param {(Node | string)[]} content
   */
  const row = (step, ...content) => {
    const item = make("li", "", ...content);
    item.onclick = () => goTo(step);
    return item;
  };
  /** @param {number} count */
  const more = (count) => make("span", "quiet", `… ${grouped(count)} more`);

  const rows = first > 0 ? [row(first - 1, make("span", "number"), more(first))] : [];
  for (let step = first; step <= last; step++) {
    const text = step === 0 ? make("span", "quiet", "new heap") : script.textOf(step);
    const item = row(step, make("span", "number", String(step)), make("span", "op", text));
    const marks = step <= timeline.last ? timeline.sample(step, SAMPLE.marks) : MARK_SKIPPED;
    item.classList.toggle("faulty", Boolean(marks & MARK_FAULT) || step === timeline.ending?.step);
    item.classList.toggle("skipped", Boolean(marks & MARK_SKIPPED));
    item.classList.toggle("later", step > present);
    item.classList.toggle("present", step === present);
    if (marks & MARK_REFUSED) {
      item.append(make("span", "tag", "refused"));
    }
    const comment = script.comments.get(step);
    if (comment) {
      item.append(make("span", "comment", `# ${comment}`));
      item.title = comment;
    }
    rows.push(item);
  }
  if (last < script.length) {
    rows.push(row(last + 1, make("span", "number"), more(script.length - last)));
  }
  const listing = byId("listing");
  listing.style.setProperty("--digits", `${String(last).length}ch`);
  listing.replaceChildren(...rows);
  const item = rows[present - first + Number(first > 0)];
  listing.scrollTop = item.offsetTop - (listing.clientHeight - item.offsetHeight) / 2;
}

/**
 * @param {Layout} layout
 * @param {Block} block
 */
function nameOf(layout, block) {
  const id = layout.idOf(block);
  return layout.isUntouched(block) ? "untouched memory" : `${block.state} block${id && ` #${id}`}`;
}

/**
 * @param {Timeline} timeline
 * @param {Layout} layout
 * @returns {[string, string, string]} The tone, the title and the detail.
 */
function statusOf(timeline, layout) {
  const { step, ending, script } = timeline;
  const { report } = layout;
  if (step === ending?.step) {
    return ["bad", ending.title, ending.detail];
  }
  if (step === 0) {
    const hint = script.length > 0 ? "Step forwards to begin." : "Type an operation: alloc 1 40";
    const control = `${bytesText(layout.first)} of them are the control block`;
    const size = bytesText(report.regionSize);
    return ["", "A new heap", `The region has ${size}; ${control}. ${hint}`];
  }
  const marks = timeline.sample(step, SAMPLE.marks);
  const op = script.textOf(step);
  if (marks & MARK_FAULT) {
    const id = layout.engine.call.view_id_at(report.faultBlock);
    const block = report.faultBlock === NOWHERE || id < 0 ? "" : ` in block #${id}`;
    return ["bad", `Caught at step ${step}: ${report.faultKind}${block}`, report.fault];
  }
  const block = layout.blockAt(report.pointer);
  let detail = block ? `${hex(report.pointer)} is now in ${nameOf(layout, block)}.` : "Done.";
  if (block?.payload === report.pointer && block.state === "live") {
    const span = bytesText(block.end - block.start);
    detail = `The block is at ${hex(block.payload)}, and takes ${span} with its header and canary.`;
  } else if (block?.payload === report.pointer && block.state === "held") {
    detail = `The block at ${hex(block.payload)} is now held back from reuse.`;
  }
  if (report.skipped) {
    detail = `Skipped: ${report.skipped}.`;
  } else if (marks & MARK_REFUSED) {
    detail = "Refused: the call returned NULL.";
  }
  const damage = report.fault && ` Still damaged: ${report.fault}`;
  return [damage && "warning", op, detail + damage];
}

/**
 * @param {Timeline} timeline
 * @param {Layout} layout
 */
function showStatus(timeline, layout) {
  const [tone, title, detail] = statusOf(timeline, layout);
  byId("status").className = tone;
  byId("status-title").textContent = title;
  byId("status-detail").textContent = detail;
}

/**
 * @param {Layout} layout
 * @param {Block} block
 */
function factsOf(layout, block) {
  const facts = [`${nameOf(layout, block)} at ${hex(block.payload)}`];
  if (block.state === "live") {
    const canary = block.end - block.payload - block.size;
    facts.push(`${bytesText(block.size)} requested`);
    facts.push(canary ? `${canary} B of canary` : "the next header's first byte is its canary");
  } else if (!layout.isUntouched(block)) {
    facts.push(`room for ${bytesText(layout.sizeOf(block))}`);
  }
  for (const link of /** @type {const} */ (["prev", "next"])) {
    if (block[link] !== NOWHERE) {
      facts.push(`${link} ${hex(block[link])}`);
    }
  }
  return [...facts, ...(block.verified ? [] : ["as last seen before the damage"])].join(" · ");
}

/**
 * Shows the bytes around an offset.
 * @param {Layout} layout
 * @param {number} selected Or NOWHERE.
 */
function showBytes(layout, selected) {
  const { regionSize, damagedByte } = layout.report;
  const focus = selected < regionSize ? selected : layout.first;
  const block = layout.blockAt(focus);
  const elsewhere = focus < layout.first ? "the control block" : "the end of the region";
  byId("facts").textContent = block ? factsOf(layout, block) : elsewhere;

  const rows = [];
  const start = Math.max(0, Math.floor(focus / 16) * 16 - 32);
  for (let row = start; row < Math.min(regionSize, start + 16 * DUMP_ROWS); row += 16) {
    const cells = [make("th", "", hex(row))];
    for (let offset = row; offset < Math.min(regionSize, row + 16); offset++) {
      const role = layout.roleAt(offset);
      const cell = make("td", role, layout.byteAt(offset).toString(16).padStart(2, "0"));
      cell.title = `${hex(offset)}: ${role}${offset === damagedByte ? ", damaged" : ""}`;
      cell.classList.toggle("damage", offset === damagedByte);
      cell.classList.toggle("selected", offset === selected);
      cells.push(cell);
    }
    rows.push(make("tr", "", ...cells));
  }
  byId("bytes").replaceChildren(...rows);
}

/**
 * @param {Layout} layout
 * @param {(offset: number) => void} select
 */
function showLists(layout, select) {
  const lists = layout.lists();
  const rows = lists.slice(0, MAX_LISTS_SHOWN).map(({ head, length }) => {
    const chips = [];
    /** @type {Block?} */
    let block = head;
    while (block && chips.length < Math.min(length, CHIPS_PER_LIST)) {
      const { payload } = block;
      const size = make("small", "", bytesText(layout.sizeOf(block)));
      const chip = make("button", `chip ${block.state}`, hex(payload), size);
      chip.onclick = () => select(payload);
      chips.push(chip);
      block = layout.blockAt(block.next);
    }
    if (length > chips.length) {
      chips.push(make("span", "quiet", `${grouped(length - chips.length)} more`));
    }
    const name = `${head.state === "free" ? "list" : "queue"} ${head.list}`;
    return make("li", head.state + "-list", make("b", "", name), make("span", "chain", ...chips));
  });
  if (lists.length === 0 || lists.length > rows.length) {
    const text = lists.length ? `… ${lists.length - rows.length} more` : "Nothing is free or held.";
    rows.push(make("li", "quiet", text));
  }
  byId("lists").replaceChildren(...rows);
}
