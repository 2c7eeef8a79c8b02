// The script on the page, which the user may add to.

class Script {
  /**
   * Reads a file in any of picket's formats. Throws `name:line: cause` for a bad one.
   * @param {WebAssembly.Module} module
   * @param {string} name
   * @param {Uint8Array} file
   */
  static async read(module, name, file) {
    const reader = await Engine.create(module);
    const isText = reader.call.view_open(reader.copyIn(file), file.length);
    const script = new Script(await Engine.create(module, reader.headerText()), name);
    /** @type {number[]} */
    const opLines = [];
    for (let count; (count = reader.call.view_read(reader.opBuffer, reader.wordBuffer, BATCH)); ) {
      script.insert(script.length, reader.bytes(reader.opBuffer, count * reader.opSize));
      if (isText) {
        opLines.push(...reader.words(reader.wordBuffer, count));
      }
    }
    const cause = reader.text(reader.call.view_error());
    if (cause) {
      throw new Error(`${name}:${reader.call.view_error_line()}: ${cause}`);
    }
    if (isText && ["#", "/"].some((mark) => file.includes(mark.charCodeAt(0)))) {
      script.keepComments(new TextDecoder().decode(file), opLines);
    }
    return script;
  }

  /**
   * @param {Engine} codec Holds the header.
   * @param {string} name
   */
  constructor(codec, name) {
    this.codec = codec;
    this.name = name;
    this.length = 0;
    this.ops = new Uint8Array();
    /**
     * The comments above the first operation.
     * @type {string[]}
     */
    this.preface = [];
    /**
     * By step.
     * @type {Map<number, string>}
     */
    this.comments = new Map();
  }

  /**
   * A comment on a line of its own goes with the next operation.
   * @param {string} text
   * @param {number[]} opLines
   */
  keepComments(text, opLines) {
    let step = 1;
    text.split(/\r\n?|\n/).forEach((line, index) => {
      const comment = commentOf(line);
      if (comment && index + 1 < (opLines[0] ?? Infinity)) {
        this.preface.push(comment);
      } else if (comment) {
        const earlier = this.comments.get(step);
        this.comments.set(step, earlier ? `${earlier}; ${comment}` : comment);
      }
      if (index + 1 === opLines[step - 1] && step < this.length) {
        step++;
      }
    });
  }

  /**
   * The operations that lead from one step to a later one.
   * @param {number} from
   * @param {number} to
   */
  between(from, to) {
    return this.ops.subarray(from * this.codec.opSize, to * this.codec.opSize);
  }

  /** @param {number} step From 1. */
  textOf(step) {
    return this.codec.opText(this.between(step - 1, step));
  }

  /**
   * @param {number} after A step.
   * @param {Uint8Array} ops
   */
  insert(after, ops) {
    const at = after * this.codec.opSize;
    const end = this.length * this.codec.opSize;
    this.ops = withRoom(this.ops, end + ops.length, Uint8Array);
    this.ops.copyWithin(at + ops.length, at, end).set(ops, at);
    this.renumber(after, ops.length / this.codec.opSize);
  }

  /** @param {number} step */
  remove(step) {
    const size = this.codec.opSize;
    this.ops.copyWithin((step - 1) * size, step * size, this.length * size);
    this.comments.delete(step);
    this.renumber(step, -1);
  }

  /**
   * @param {number} after
   * @param {number} change
   */
  renumber(after, change) {
    this.length += change;
    this.comments = new Map(
      [...this.comments].map(([step, text]) => [step > after ? step + change : step, text]),
    );
  }

  get header() {
    return this.codec.headerText();
  }

  set header(text) {
    this.codec.setHeader(text);
  }

  /**
   * @param {string} name
   * @returns {string} Empty for the default.
   */
  setting(name) {
    return new RegExp(`^${name} (.*)`, "m").exec(this.header)?.[1] ?? "";
  }

  toText() {
    const lines = [...this.preface.map((comment) => `# ${comment}`), this.header.trimEnd()];
    for (let step = 1; step <= this.length; step++) {
      const comment = this.comments.get(step);
      lines.push(this.textOf(step) + (comment ? `  # ${comment}` : ""));
    }
    return lines.join("\n") + "\n";
  }
}

/** @param {string} line */
function commentOf(line) {
  return /(?:#+|\/\/)(.*)/s.exec(line)?.[1].trim() ?? "";
}

/**
 * The array itself, or a longer copy if it has fewer than `length` items.
 * @template {Uint8Array | Uint32Array} T
 * @param {T} array
 * @param {number} length
 * @param {new (length: number) => T} Kind
 */
function withRoom(array, length, Kind) {
  if (array.length >= length) {
    return array;
  }
  const longer = new Kind(Math.max(length, Math.ceil(array.length * 1.5)));
  longer.set(array);
  return longer;
}
