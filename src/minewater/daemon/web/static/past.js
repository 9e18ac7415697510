// A station's trends, asked for no more often than they are worth.

import { get } from "./daemon.js";

const FRESH_MS = 900;
const OLD_MS = 10_000; // of a period that is over, which only a late upload changes
const RESTS = 10; // times as long as the last answer took

export class Past {
  trends = null;
  #asked = "";
  #dueAt = 0;

  isOf = (query) => this.#asked === JSON.stringify(query);

  async load(query, isOver) {
    const began = performance.now();
    if (this.isOf(query) && began < this.#dueAt) return;
    this.trends = await get("trends", query);
    this.#asked = JSON.stringify(query);
    const rest_ms = Math.max(isOver ? OLD_MS : FRESH_MS, RESTS * (performance.now() - began));
    this.#dueAt = this.trends.complete ? began + Math.min(rest_ms, OLD_MS) : 0;
  }
}
