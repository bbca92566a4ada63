import type { Path } from './coverage.ts';

/**
 * The SDK sends writes in the order of their calls. A guarded write must first be prepared, which may take a round
 * trip. This keeps the order, and lets writes to different records be prepared at the same time.
 */
export class WriteQueue {
  #tail: Promise<unknown> = Promise.resolve();
  /** The last write to each place that has not been handed to the SDK yet. */
  readonly #waiting = new Map<string, Promise<unknown>>();
  readonly #open = new Set<readonly Path[]>();

  /** The paths of the writes that have been called for and are not over. */
  get open(): Path[] {
    return [...this.#open].flat();
  }

  /** Has `paths` count as open until `work` is over. */
  async whileOpen<T>(paths: readonly Path[], work: () => Promise<T>): Promise<T> {
    this.#open.add(paths);
    try {
      return await work();
    } finally {
      this.#open.delete(paths);
    }
  }

  /** Resolves once the writes so far have been handed to the SDK, which shows them to later reads. */
  sent(): Promise<unknown> {
    return this.#tail;
  }

  /** `prepare` gives the function that sends the write. It runs after earlier writes at or above `places` are sent. */
  async add<T>(places: readonly Path[], prepare: () => Promise<() => Promise<T>>): Promise<T> {
    const above = places.flatMap((path) =>
      [...path.keys(), path.length].map((depth) => path.slice(0, depth).join('/')),
    );
    const prepared = Promise.all(above.map((place) => this.#waiting.get(place))).then(prepare);
    const sent = Promise.allSettled([prepared, this.#tail]).then(async () => ({ answer: (await prepared)() }));
    const tail = sent.catch(() => undefined);
    const names = places.map((path) => path.join('/'));
    this.#tail = tail;
    for (const name of names) this.#waiting.set(name, tail);
    try {
      return (await sent).answer;
    } finally {
      for (const name of names) if (this.#waiting.get(name) === tail) this.#waiting.delete(name);
    }
  }
}
