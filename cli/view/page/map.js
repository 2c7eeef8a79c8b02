// The picture of the heap: its bytes in rows, left to right, with the list links over them.

const ROW_PITCH = 46;
const BAR_HEIGHT = 28;
const BAR_TOP = 14;
const ROW_BYTES = { least: 32, mostToFit: 1024, most: 65536 };
/** Browsers cap an element's height, so a taller heap scrolls in proportion. */
const MAX_SCROLL_HEIGHT = 4e6;
const MAX_LINKS = 60;

class HeapMap {
  /** @param {(offset: number) => void} onSelect */
  constructor(onSelect) {
    this.scroller = byId("map-scroller");
    this.canvas = byIdOf("map", HTMLCanvasElement);
    /** @type {Layout?} */
    this.layout = null;
    this.selected = NOWHERE;
    this.rowBytes = 128;
    this.isZoomedByHand = false;
    /** The offset at which the first row starts. The control block before it is left out. */
    this.origin = 0;
    this.gutter = 0;
    this.scale = 1;
    /** Pixels of the picture for each one scrolled. */
    this.stretch = 1;
    this.scrolled = 0;

    this.scroller.onscroll = () => this.draw();
    this.canvas.onclick = (event) => onSelect(this.offsetAt(event.offsetX, event.offsetY));
    byId("zoom-in").onclick = () => this.zoom(-1);
    byId("zoom-out").onclick = () => this.zoom(1);
    followDrags(byId("overview"), (share) => {
      const { first = 0, highWater = 0 } = this.layout ?? {};
      this.centre(first + share * (highWater - first));
    });
  }

  /** @param {number} bytes To have in sight, if they leave the blocks wide enough to tell apart. */
  fit(bytes) {
    if (this.isZoomedByHand) {
      return;
    }
    const rows = Math.floor(this.scroller.clientHeight / ROW_PITCH);
    const least = this.scroller.clientWidth / 8;
    const most = Math.min(this.scroller.clientWidth, ROW_BYTES.mostToFit);
    this.rowBytes = 64 * Math.ceil(clamp((bytes + 48) / rows, least, most) / 64);
  }

  /** @param {1 | -1} direction Out or in, to the next power of two. */
  zoom(direction) {
    const power = (direction > 0 ? Math.floor : Math.ceil)(Math.log2(this.rowBytes)) + direction;
    this.isZoomedByHand = true;
    const middle = this.offsetAt(0, this.canvas.clientHeight / 2);
    this.rowBytes = clamp(2 ** power, ROW_BYTES.least, ROW_BYTES.most);
    this.measure();
    this.centre(this.selected === NOWHERE ? middle : this.selected);
  }

  /**
   * @param {Layout} layout
   * @param {number} selected An offset to bring into sight, or NOWHERE.
   */
  show(layout, selected) {
    this.layout = layout;
    this.selected = selected;
    this.measure();
    const { y } = this.pointOf(selected);
    if (selected !== NOWHERE && (y < 0 || y + BAR_HEIGHT > this.canvas.clientHeight)) {
      this.centre(selected);
    } else {
      this.draw();
    }
  }

  measure() {
    if (!this.layout) {
      return;
    }
    const { first, highWater, report } = this.layout;
    const { clientWidth, clientHeight } = this.scroller;
    this.origin = Math.max(0, Math.floor((first - 16) / 16) * 16);
    this.gutter = 14 + 6.7 * hex(report.regionSize).length;
    this.scale = (clientWidth - this.gutter - 10) / this.rowBytes;
    const end = Math.max(highWater, this.selected === NOWHERE ? 0 : this.selected + 1);
    const rows = Math.ceil((end - this.origin) / this.rowBytes);
    const overhang = Math.max(0, rows * ROW_PITCH + BAR_TOP - clientHeight);
    this.stretch = Math.max(1, overhang / MAX_SCROLL_HEIGHT);
    this.canvas.style.height = `${clientHeight}px`;
    byId("map-extent").style.height = `${clientHeight + overhang / this.stretch}px`;
    byId("zoom").textContent = `${bytesText(this.rowBytes)} a row`;
    this.scrolled = this.scroller.scrollTop * this.stretch;
  }

  /** @param {number} offset */
  centre(offset) {
    const rowsAbove = Math.floor(this.canvas.clientHeight / ROW_PITCH / 2);
    this.scroller.scrollTop = ((this.rowOf(offset) - rowsAbove) * ROW_PITCH) / this.stretch;
    this.draw();
  }

  /** @param {number} offset */
  rowOf(offset) {
    return Math.floor((offset - this.origin) / this.rowBytes);
  }

  /**
   * The top left corner of a byte.
   * @param {number} offset
   */
  pointOf(offset) {
    const row = this.rowOf(offset);
    const x = this.gutter + (offset - this.origin - row * this.rowBytes) * this.scale;
    return { x, y: BAR_TOP + row * ROW_PITCH - this.scrolled };
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  offsetAt(x, y) {
    const gap = ROW_PITCH - BAR_HEIGHT;
    const row = Math.max(0, Math.floor((y + this.scrolled - BAR_TOP + gap / 2) / ROW_PITCH));
    const column = clamp(Math.floor((x - this.gutter) / this.scale), 0, this.rowBytes - 1);
    return this.origin + row * this.rowBytes + column;
  }

  /** The offsets in sight: whole rows, up to the region's end. */
  sight() {
    const end = this.offsetAt(0, this.canvas.clientHeight) + this.rowBytes;
    return { from: this.offsetAt(0, 0), to: Math.min(end, this.layout?.report.regionSize ?? 0) };
  }

  draw() {
    const { layout } = this;
    if (!layout) {
      return;
    }
    this.scrolled = this.scroller.scrollTop * this.stretch;
    const { pen } = beginDrawing(this.canvas);
    const { from, to } = this.sight();
    const bars = new Bars(this, from, to);
    pen.fillStyle = colour("quiet");
    for (let offset = from; offset < to; offset += this.rowBytes) {
      pen.fillText(hex(offset), 8, this.pointOf(offset).y + BAR_HEIGHT / 2);
    }
    bars.fill(pen, { role: "untouched", start: from, end: to });
    bars.fill(pen, { role: "control", start: 0, end: layout.first });
    bars.label(pen, "control", 0, layout.first);
    const blocks = layout.blocksIn(from, to);
    blocks.forEach((block) => this.drawBlock(pen, bars, layout, block));
    this.drawLinks(pen, layout, blocks);

    const selected = layout.blockAt(this.selected);
    if (selected && !layout.isUntouched(selected)) {
      bars.outline(pen, selected.start, Math.min(selected.end, layout.highWater), "ink");
    }
    const { damagedByte, faultBlock } = layout.report;
    const culprit = layout.blockAt(faultBlock);
    if (culprit) {
      bars.outline(pen, culprit.start, Math.min(culprit.end, layout.highWater), "damage");
    }
    if (damagedByte >= from && damagedByte < to) {
      this.drawDamage(pen, damagedByte);
    }
    drawOverview(layout, from, to);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Bars} bars
   * @param {Layout} layout
   * @param {Block} block
   */
  drawBlock(pen, bars, layout, block) {
    const width = (block.end - block.start) * this.scale;
    /** @type {Part[]} */
    const parts = width < 4 ? [{ ...block, role: block.state }] : layout.partsOf(block);
    pen.globalAlpha = block.verified ? 1 : 0.6;
    for (const part of parts) {
      bars.fill(pen, part);
      if ((part.end - part.start) * this.scale < 12) {
        continue;
      }
      if (part.role === block.state) {
        const id = layout.idOf(block);
        const name = block.state === "live" ? `#${id}` : `${block.state}${id && ` #${id}`}`;
        const texts = [`${name} · ${bytesText(layout.sizeOf(block))}`, name, id && `#${id}`];
        texts.some((text) => bars.label(pen, text, part.start, part.end));
      } else if (part.role === "untouched") {
        bars.label(pen, `untouched · ${bytesText(part.end - part.start)}`, part.start, part.end);
      }
    }
    pen.globalAlpha = 1;
  }

  /**
   * Where arrows would hide the blocks, only the selected block's list has them.
   * @param {CanvasRenderingContext2D} pen
   * @param {Layout} layout
   * @param {Block[]} blocks
   */
  drawLinks(pen, layout, blocks) {
    const selected = layout.blockAt(this.selected);
    let linked = blocks.filter((block) => block.next !== NOWHERE && block.verified);
    if (linked.length > MAX_LINKS) {
      linked = linked.filter(
        ({ state, list }) => state === selected?.state && list === selected.list,
      );
    }
    for (const block of linked.slice(0, MAX_LINKS)) {
      pen.strokeStyle = pen.fillStyle = colour(`${block.state}-ink`);
      const link = layout.partsOf(block).find(({ role }) => role === "link") ?? block;
      const middle = LINK_BYTES / 2;
      drawArrow(pen, this.pointOf(link.start + middle), this.pointOf(block.next + middle));
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} offset
   */
  drawDamage(pen, offset) {
    const { x, y } = this.pointOf(offset);
    const width = Math.max(3, this.scale);
    pen.fillStyle = colour("damage");
    pen.fillRect(x, y - 2, width, BAR_HEIGHT + 4);
    fillArrowhead(pen, x + width / 2, y - 3, Math.PI / 2, 10);
  }
}

/** Draws ranges of bytes, which wrap from row to row, as far as they are in sight. */
class Bars {
  /**
   * @param {HeapMap} map
   * @param {number} from
   * @param {number} to
   */
  constructor(map, from, to) {
    this.map = map;
    this.from = from;
    this.to = to;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  pieces(start, end) {
    const { map } = this;
    const pieces = [];
    for (let at = Math.max(start, this.from); at < Math.min(end, this.to); ) {
      const stop = Math.min(end, this.to, map.origin + (map.rowOf(at) + 1) * map.rowBytes);
      pieces.push({ ...map.pointOf(at), width: (stop - at) * map.scale });
      at = stop;
    }
    return pieces;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Part} part
   */
  fill(pen, { role, start, end }) {
    pen.fillStyle = colour(role);
    for (const { x, y, width } of this.pieces(start, end)) {
      const left = Math.round(x);
      pen.fillRect(left, y, Math.round(x + width) - left, BAR_HEIGHT);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} start
   * @param {number} end
   * @param {string} ink
   */
  outline(pen, start, end, ink) {
    pen.strokeStyle = colour(ink);
    pen.lineWidth = 2;
    for (const { x, y, width } of this.pieces(start, end)) {
      pen.strokeRect(Math.round(x), y - 1, Math.round(width), BAR_HEIGHT + 2);
    }
  }

  /**
   * Writes in the first piece that has room.
   * @param {CanvasRenderingContext2D} pen
   * @param {string} text
   * @param {number} start
   * @param {number} end
   * @returns {boolean} Whether one had.
   */
  label(pen, text, start, end) {
    const needed = pen.measureText(text).width + 6;
    const piece = this.pieces(start, end).find(({ width }) => width >= needed);
    if (piece) {
      pen.fillStyle = colour("ink");
      pen.fillText(text, piece.x + Math.min(6, (piece.width - needed) / 2 + 3), piece.y + 15);
    }
    return Boolean(piece);
  }
}

/**
 * An arrow between two bars, by way of the gaps between the rows.
 * @param {CanvasRenderingContext2D} pen
 * @param {{x: number, y: number}} from
 * @param {{x: number, y: number}} to
 */
function drawArrow(pen, from, to) {
  const [leavesDown, entersDown] = [to.y > from.y, to.y >= from.y];
  const startY = from.y + (leavesDown ? BAR_HEIGHT - 5 : 5);
  const endY = to.y + (entersDown ? 3 : BAR_HEIGHT - 3);
  const reach = clamp(Math.abs(endY - startY) / 2, 20, 60);
  pen.lineWidth = 1.5;
  pen.beginPath();
  pen.moveTo(from.x, startY);
  const out = startY + (leavesDown ? reach : -reach);
  const back = endY - (entersDown ? reach : -reach);
  pen.bezierCurveTo(from.x, out, to.x, back, to.x, endY);
  pen.stroke();
  pen.beginPath();
  pen.arc(from.x, startY, 2.5, 0, 2 * Math.PI);
  pen.fill();
  fillArrowhead(pen, to.x, endY + (entersDown ? 4 : -4), ((entersDown ? 1 : -1) * Math.PI) / 2, 8);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x Of the tip.
 * @param {number} y
 * @param {number} angle
 * @param {number} length
 */
function fillArrowhead(pen, x, y, angle, length) {
  pen.beginPath();
  pen.moveTo(x, y);
  for (const side of [-0.5, 0.5]) {
    pen.lineTo(x - length * Math.cos(angle + side), y - length * Math.sin(angle + side));
  }
  pen.fill();
}
