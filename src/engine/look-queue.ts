import pLimit from 'p-limit';

const AT_ONCE = { usually: 16, crowded: 4 };
/** A look that takes longer gives up its place, so that slow policies cannot stop the others. */
const LONGEST_TURN = 250;

export type LookQueue = <T>(look: () => Promise<T>) => Promise<T>;

/**
 * Runs looks a few at a time: hundreds of policies must not flood a slow database, or use up its client's pool. While
 * `isCrowded`, they are fewer still, which leaves the database to the records that are known to be due.
 */
export function lookQueue(isCrowded: () => boolean): LookQueue {
  const places = pLimit(AT_ONCE.usually);
  return (look) =>
    new Promise((resolve, reject) => {
      const occupy = (leave: (value?: unknown) => void): void => {
        places.concurrency = isCrowded() ? AT_ONCE.crowded : AT_ONCE.usually;
        const timer = setTimeout(leave, LONGEST_TURN);
        look()
          .then(resolve, reject)
          .finally(() => leave(clearTimeout(timer)));
      };
      void places(() => new Promise(occupy));
    });
}
