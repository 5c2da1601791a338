// All that the reader has done, as named values in the browser's storage.

const remembered = new Map(); // this visit's values, which are all there is where storage is blocked

class Progress {
  /** `edition` names the game's questions, so that answers to other questions are never read. */
  constructor(edition) {
    this.prefix = `depthcal-lessons/${edition}/`;
    this.isSaved = true;
    this.onChange = () => {};
  }

  get(name, otherwise) {
    const key = this.prefix + name;
    if (remembered.has(key)) return remembered.get(key) ?? otherwise;
    try {
      return JSON.parse(localStorage.getItem(key)) ?? otherwise;
    } catch {
      return otherwise;
    }
  }

  /** Return the stored value if it is one of the options. Another file may have offered others. */
  among(name, options, otherwise = options[0]) {
    const value = this.get(name);
    return options.includes(value) ? value : otherwise;
  }

  /** Store each of these values under its name. Null forgets one. */
  set(values) {
    for (const [name, value] of Object.entries(values)) {
      remembered.set(this.prefix + name, value);
      try {
        localStorage.setItem(this.prefix + name, JSON.stringify(value));
      } catch {
        this.isSaved = false;
      }
    }
    this.onChange();
  }

  clear() {
    const keys = [...remembered.keys(), ...(this.isSaved ? Object.keys(localStorage) : [])];
    const names = keys
      .filter((key) => key.startsWith(this.prefix))
      .map((key) => key.slice(this.prefix.length));
    this.set(Object.fromEntries(names.map((name) => [name, null])));
  }
}
