import type { Store } from './store.ts';

/** A clock that stands in for the database's, in tests. */
export interface Clock {
  now(): number;
  /** Calls `moved` whenever the time is set, until the returned function is called. */
  onMove?(moved: () => void): () => void;
}

interface Reading {
  /** What the database said, and this process's monotonic time when it asked and when it heard. */
  readonly time: number;
  readonly asked: number;
  readonly heard: number;
  /** The host's wall clock minus its monotonic clock. It shifts when the host sleeps or its clock is set. */
  readonly skew: number;
}

const SKEW_TOLERANCE = 100;
/** How much faster than the database's this host's clock may run. */
const DRIFT = 1e-4;

/** The database's time. Between readings it runs on the monotonic clock: the host's wall clock decides nothing. */
export class DatabaseClock {
  readonly #store: Store;
  readonly #manual: Clock | undefined;
  /** After this long a reading is renewed in the background. */
  readonly life: number;
  #reading: Reading | undefined;
  #pending: Promise<Reading> | undefined;
  #tried = 0;

  constructor(store: Store, manual?: Clock) {
    this.#store = store;
    this.#manual = manual;
    this.life = store.tuning.billed ? 300_000 : 5000;
  }

  /** Whether a test's clock stands in for the database's. */
  get manual(): boolean {
    return this.#manual !== undefined;
  }

  /**
   * For hiding and stamping: never behind the database, and ahead by at most a round trip.
   * It is a plain number, at no cost, unless there is no sound reading yet.
   */
  now(): number | Promise<number> {
    if (this.#manual) return this.#manual.now();
    const elapsed = performance.now();
    const reading = this.#sound(elapsed);
    if (!reading) return this.#read().then(({ time, asked }) => Math.floor(time + performance.now() - asked));
    if (elapsed - this.#tried > this.life) this.#read().catch(() => undefined);
    return Math.floor(reading.time + elapsed - reading.asked);
  }

  /** For deleting: never ahead of the database, and from a reading that is at most `age` milliseconds old. */
  async cutoff(age = 0): Promise<number> {
    if (this.#manual) return this.#manual.now();
    const elapsed = performance.now();
    const known = this.#sound(elapsed);
    const { time, heard } = known && elapsed - known.heard < age ? known : await this.#read();
    return Math.floor(time + (performance.now() - heard) * (1 - DRIFT));
  }

  /** Calls `due` once, when the database's time reaches `time`. Gives the function that cancels it. */
  at(time: number, due: () => void): () => void {
    let timer: NodeJS.Timeout | undefined;
    let waiting = true;
    const check = async (): Promise<void> => {
      const left = await Promise.resolve(this.now()).then(
        (now) => time - now,
        () => 1000,
      );
      clearTimeout(timer);
      if (!waiting) return;
      if (left > 0) {
        timer = setTimeout(check, Math.min(left, this.life)).unref();
      } else {
        cancel();
        due();
      }
    };
    const unwatch = this.onMove(() => void check());
    const cancel = (): void => {
      waiting = false;
      clearTimeout(timer);
      unwatch();
    };
    void check();
    return cancel;
  }

  /** Calls `moved` whenever a manual clock is set. */
  onMove(moved: () => void): () => void {
    return this.#manual?.onMove?.(moved) ?? (() => undefined);
  }

  #sound(elapsed: number): Reading | undefined {
    const reading = this.#reading;
    return reading && Math.abs(Date.now() - elapsed - reading.skew) < SKEW_TOLERANCE ? reading : undefined;
  }

  #read(): Promise<Reading> {
    this.#pending ??= this.#ask().finally(() => {
      this.#pending = undefined;
    });
    return this.#pending;
  }

  async #ask(): Promise<Reading> {
    // A slow answer, such as the first on a new connection, says little about when the database gave it.
    for (let attempt = 1; ; attempt++) {
      const asked = performance.now();
      this.#tried = asked;
      const time = await this.#store.now();
      const heard = performance.now();
      const reading = narrow({ time, asked, heard, skew: Date.now() - heard }, this.#sound(heard));
      this.#reading = reading;
      if (reading.heard - reading.asked < 50 || attempt === 2) return reading;
    }
  }
}

/** Where two readings agree, the earlier one may show that the later was taken nearer to when it was heard. */
function narrow(next: Reading, before: Reading | undefined): Reading {
  if (!before) return next;
  const drift = 1 + (next.heard - before.asked) * DRIFT;
  const asked = before.asked + (next.time - before.time) - drift;
  return asked > next.asked && asked <= next.heard ? { ...next, asked } : next;
}
