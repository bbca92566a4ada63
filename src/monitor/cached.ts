import { MINUTE, SECOND } from '../policy/duration.ts';
import { type ShelflifeError, toShelflifeError } from '../policy/error.ts';

export type Answer<T> = { value: T; error?: undefined } | { value?: undefined; error: ShelflifeError };

/** A slow query is asked so rarely that it takes at most a twentieth of the time. */
const REST_FACTOR = 20;
/** How long a caller waits for a new answer, when there is an old one to give. */
const PATIENCE = 2 * SECOND;

/** Shares one query among all callers, however many scrapers and pages there are. Never rejects. */
export function cached<T>(life: number, ask: () => Promise<T>): () => Promise<Answer<T>> {
  let last: Answer<T> | undefined;
  let staleAt = 0;
  let pending: Promise<Answer<T>> | undefined;

  const renew = async (): Promise<Answer<T>> => {
    const asked = performance.now();
    const answer: Answer<T> = await ask().then(
      (value) => ({ value }),
      (error: unknown) => ({ error: toShelflifeError(error) }),
    );
    const heard = performance.now();
    const rest = Math.min((heard - asked) * REST_FACTOR, life * REST_FACTOR);
    staleAt = heard + (answer.error ? Math.min(life, MINUTE) : Math.max(life, rest));
    last = answer;
    pending = undefined;
    return answer;
  };

  return () => {
    if (last && performance.now() < staleAt) return Promise.resolve(last);
    pending ??= new Promise((resolve) => {
      const timer = last && setTimeout(resolve, PATIENCE, last);
      void renew().then((answer) => {
        clearTimeout(timer);
        resolve(answer);
      });
    });
    return pending;
  };
}
