/** Further steps in flight must raise the throughput this many times over, or they only crowd out the application. */
const WORTHWHILE = 1.45;
/** A trial of the other way costs throughput or the application's room, so it is short and rare. */
const TRIAL = 3000;
const BETWEEN_TRIALS = 60_000;
/** Any step may meet a stall, so the median of the last few counts. */
const SAMPLE = 9;

const median = (values: readonly number[]): number | undefined =>
  values.toSorted((one, other) => one - other)[(values.length - 1) >> 1];

/**
 * How many steps of a long pass are in flight, where the policy does not say. On a database with cores to spare,
 * several go faster together than one alone. On a busy one each just takes longer, and so does the application's own
 * work. A pass starts with several, tries the other way once a minute, and goes on with the better.
 */
export class Lanes {
  readonly #most: number;
  readonly #now: () => number;
  #busy = false;
  #trialAt: number;
  /** Milliseconds a record since the last trial: with one step in flight, and for several steps together. */
  #paces: Record<'alone' | 'together', number[]> = { alone: [], together: [] };
  /** `spent` is the sum of all steps' running times, up to `at`. */
  #flight = { steps: 0, spent: 0, at: 0 };

  constructor(most: number, now: () => number = () => performance.now()) {
    this.#most = most;
    this.#now = now;
    this.#trialAt = now() + BETWEEN_TRIALS;
  }

  open(): number {
    if (this.#now() >= this.#trialAt + TRIAL) this.#endTrial();
    const trying = this.#now() >= this.#trialAt;
    return this.#busy === trying ? this.#most : 1;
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
    if (company > 1.1 && company < 1.8) return;
    const way = company <= 1.1 ? 'alone' : 'together';
    this.#paces[way] = [...this.#paces[way].slice(1 - SAMPLE), msEach / company];
  }

  #endTrial(): void {
    const [alone, together] = [median(this.#paces.alone), median(this.#paces.together)];
    if (alone && together) this.#busy = alone / together < WORTHWHILE;
    this.#paces = { alone: [], together: [] };
    this.#trialAt = this.#now() + BETWEEN_TRIALS;
  }
}
