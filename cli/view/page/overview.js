// All the blocks in one strip. Each column shows how its bytes divide among the states.

/**
 * @param {Layout} layout
 * @param {number} from The offsets that the map has in sight.
 * @param {number} to
 */
function drawOverview(layout, from, to) {
  const { pen, width, height } = beginDrawing(byIdOf("overview", HTMLCanvasElement));
  const scale = width / (layout.highWater - layout.first);
  /** @param {number} offset */
  const xOf = (offset) => Math.max(0, offset - layout.first) * scale;
  const shares = STATES.map(() => new Float32Array(width + 1));
  for (let at = 0; at < layout.rows.length; at += ROW_WORDS) {
    const start = xOf(layout.rows[at] - HEADER_BYTES);
    const end = Math.min(start + layout.rows[at + 1] * scale, width);
    const columns = shares[layout.rows[at + 3]];
    for (let x = Math.floor(start); x < end; x++) {
      columns[x] += Math.min(end, x + 1) - Math.max(start, x);
    }
  }
  pen.fillStyle = colour("untouched");
  pen.fillRect(0, 0, width, height);
  const stacked = new Float32Array(width + 1);
  STATES.forEach((state, index) => {
    pen.fillStyle = colour(state);
    shares[index].forEach((share, x) => {
      stacked[x] += share;
      if (share > 0) {
        pen.fillRect(x, height * (1 - stacked[x]), 1, height * share);
      }
    });
  });
  const left = Math.min(xOf(from), width - 4);
  pen.strokeStyle = colour("ink");
  pen.strokeRect(left + 0.5, 0.5, clamp(xOf(to) - left, 3, width - left - 1), height - 1);
  if (layout.report.damagedByte !== NOWHERE) {
    pen.fillStyle = colour("damage");
    pen.fillRect(Math.min(xOf(layout.report.damagedByte), width - 3), 0, 3, height);
  }
}
