/** What the database's clock said at a handshake, and this host's two clocks when that was heard. */
export interface Handshake {
  readonly time: number;
  readonly elapsed: number;
  readonly wall: number;
}

/** A process that is starting may hear its first handshake late, so the next ones come soon, and then ever rarer. */
const FIRST_PAUSE = 5000;
const LONGEST_PAUSE = 300_000;
/** How much faster than the database's clock the host's monotonic clock may run. */
const DRIFT = 50e-6;

/**
 * The database tells its time only when a socket is opened. This carries that time on by the monotonic clock.
 * It lags by the handshake's way here, and is never ahead.
 */
export class HandshakeClock {
  #last: Handshake | undefined;
  #pause = FIRST_PAUSE;
  #renewAt = 0;

  /** `asked` is when the socket was begun, so the database spoke between then and `handshake.elapsed`. */
  note(handshake: Handshake, asked: number): void {
    const gain = this.isSound() ? this.#at(handshake.elapsed) - handshake.time : 0;
    const isPossible = gain > 0 && gain <= handshake.elapsed - asked;
    this.#last = isPossible ? { ...handshake, time: handshake.time + gain } : handshake;
    this.#renewAt = handshake.elapsed + this.#pause;
  }

  /** The monotonic clock stands still while the host sleeps, which shows as a jump of the wall clock. */
  isSound(): boolean {
    if (!this.#last) return false;
    const age = performance.now() - this.#last.elapsed;
    return age < 2 * LONGEST_PAUSE && Math.abs(Date.now() - this.#last.wall - age) < 100;
  }

  /** True once for each renewal that is due. */
  wantsHandshake(): boolean {
    if (performance.now() < this.#renewAt) return false;
    this.#pause = Math.min(4 * this.#pause, LONGEST_PAUSE);
    this.#renewAt = performance.now() + this.#pause;
    return true;
  }

  /** Only after a handshake. */
  now(): number {
    return Math.floor(this.#at(performance.now()));
  }

  #at(elapsed: number): number {
    const last = this.#last as Handshake;
    return last.time + (elapsed - last.elapsed) * (1 - DRIFT);
  }
}
