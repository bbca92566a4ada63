/** Further steps in flight must raise the throughput this many times over, or they only crowd out the application. */
const WORTHWHILE = 1.45;
/** Steps that run together share unevenly and meet stalls, so this many are averaged. */
const SAMPLE = 8;
/** A stall looks like a busy database, so the first retry comes soon. */
const FIRST_RETRY = 5000;
const LONGEST_RETRY = 300_000;

/**
 * How many steps of a long pass are in flight, where the policy does not say. On a database with cores to spare,
 * several go faster together than one alone. On a busy one each just takes longer, and so does the application's own
 * work: then one is left, and the others are tried again later.
 */
export class Lanes {
  readonly #most: number;
  readonly #now: () => number;
  /** Milliseconds a record with one step in flight. */
  #alone = Number.POSITIVE_INFINITY;
  /** The same for all steps together, as the latest of them saw it. */
  #together: number[] = [];
  #closedUntil = 0;
  #retry = FIRST_RETRY;
  /** `spent` is the sum of all steps' running times, up to `at`. */
  #flight = { steps: 0, spent: 0, at: 0 };

  constructor(most: number, now: () => number = () => performance.now()) {
    this.#most = most;
    this.#now = now;
  }

  get open(): number {
    return this.#now() < this.#closedUntil ? 1 : this.#most;
  }

  /** Call as a step starts. Call the result as it ends, with its records if it was a full step, and else with 0. */
  enter(): (records: number) => void {
    const start = this.#move(1);
    return (records) => {
      const end = this.#move(-1);
      const took = end.at - start.at;
      if (records > 0 && took > 0) this.#learn(took / records, (end.spent - start.spent) / took);
    };
  }

  #move(by: number): { spent: number; at: number } {
    const { steps, spent, at } = this.#flight;
    const now = this.#now();
    this.#flight = { steps: steps + by, spent: spent + steps * (now - at), at: now };
    return this.#flight;
  }

  /** `company` is how many steps were in flight on average, this one included. */
  #learn(msEach: number, company: number): void {
    if (company < 1.1) this.#alone = msEach;
    if (company < 1.8 || this.open === 1) return;
    this.#together = [...this.#together.slice(1 - SAMPLE), msEach / company];
    const together = this.#together.reduce((sum, one) => sum + one) / SAMPLE;
    if (this.#together.length < SAMPLE) return;
    if (this.#alone / together >= WORTHWHILE) {
      this.#retry = FIRST_RETRY;
      return;
    }
    this.#closedUntil = this.#now() + this.#retry;
    this.#retry = Math.min(4 * this.#retry, LONGEST_RETRY);
    this.#together = [];
  }
}
