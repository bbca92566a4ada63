import type { BulkWriteResult, Document, MongoBulkWriteError, WriteError } from 'mongodb';

const COUNTS = ['nInserted', 'nUpserted', 'nMatched', 'nModified', 'nRemoved'];

/** Makes another object of the class of one of the driver's, whichever copy of the driver that is. */
const another = <T extends object>(like: T, ...args: unknown[]): T => Reflect.construct(like.constructor, args);

const byIndex = (one: Document, other: Document): number => one.index - other.index;

/** Joins the attempts at one bulk write into the result, or the error, that a single attempt would have given. */
export class BulkOutcome {
  readonly #ordered: boolean;
  #first: BulkWriteResult | undefined;
  #attempts = 0;
  #failure: MongoBulkWriteError | undefined;
  /** An error that belongs to no one operation, such as a lost connection. */
  #fatal: MongoBulkWriteError | undefined;

  constructor(ordered: boolean) {
    this.#ordered = ordered;
  }

  get #total(): Document {
    return (this.#first as BulkWriteResult).getRawResponse();
  }

  /** Takes in an attempt at the operations at `places`, and gives the errors of those that failed by themselves. */
  async add(places: readonly number[], attempt: Promise<BulkWriteResult>): Promise<WriteError[]> {
    const result = await attempt.catch((error: MongoBulkWriteError) => {
      if (!error?.result?.getRawResponse) throw error;
      this.#failure = error;
      if ([error.writeErrors].flat().length === 0) this.#fatal = error;
      return error.result;
    });
    let errors = result.getWriteErrors();
    if (this.#attempts++ === 0) {
      this.#first = result;
    } else {
      const [total, part] = [this.#total, result.getRawResponse()];
      const placed = (item: Document): Document => ({ ...item, index: places[item.index] });
      errors = errors.map((error) => another(error, placed(error.err)));
      for (const count of COUNTS) total[count] += part[count];
      total.upserted = [...total.upserted, ...part.upserted.map(placed)].sort(byIndex);
      total.writeErrors = [...total.writeErrors, ...errors].sort(byIndex);
    }
    return this.#fatal ? [] : errors;
  }

  /** Forgets the errors of operations that are about to be sent again. */
  forgive(places: readonly number[]): void {
    const forgiven = new Set(places);
    this.#total.writeErrors = this.#total.writeErrors.filter(({ index }: WriteError) => !forgiven.has(index));
  }

  /** Throws the driver's error, which says what has been written, with the reason why the guard could not go on. */
  fail(cause: unknown): never {
    const error = this.#error() as MongoBulkWriteError;
    error.message += ` An expired record may hold the key. ${(cause as Error).message}`;
    throw Object.assign(error, { cause });
  }

  result(): BulkWriteResult {
    const error = this.#error();
    if (error) throw error;
    return this.#joined();
  }

  #joined(): BulkWriteResult {
    const first = this.#first as BulkWriteResult;
    return this.#attempts === 1 ? first : another(first, this.#total, this.#ordered);
  }

  #error(): MongoBulkWriteError | undefined {
    if (this.#attempts === 1 || !this.#failure) return this.#failure;
    if (this.#fatal) return Object.assign(this.#fatal, { result: this.#joined() });
    const { writeErrors } = this.#total;
    const [first] = writeErrors;
    return first && another(this.#failure, { message: first.errmsg, code: first.code, writeErrors }, this.#joined());
  }
}
