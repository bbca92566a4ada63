/** What kind of thing went wrong. `CONFIG` and `USAGE` make the command exit 2; all others, 1. */
export type ErrorCode =
  | 'CONFIG'
  | 'USAGE'
  | 'MISSING_PACKAGE'
  | 'UNREACHABLE'
  | 'CREDENTIALS'
  | 'PERMISSION'
  | 'NO_DATABASE'
  | 'NO_COLLECTION'
  | 'NO_FIELD'
  | 'NO_INDEX'
  | 'BUSY'
  | 'TOO_BIG'
  | 'UNSUPPORTED'
  | 'HELD'
  | 'OUTBOX_FULL'
  | 'DELIVERY'
  | 'FORMAT'
  | 'CLOSED'
  | 'STORE';

export interface ErrorDetails {
  hint?: string;
  cause?: unknown;
  transient?: boolean;
}

/** The one error that shelflife throws: `message` says what is wrong and `hint` what to do. */
export class ShelflifeError extends Error {
  override readonly name = 'ShelflifeError';
  readonly code: ErrorCode;
  readonly hint: string | undefined;
  /** The same call may well succeed a moment later, so the engine retries it. */
  readonly transient: boolean;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(hidePasswords(message), details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.hint = details.hint && hidePasswords(details.hint);
    this.transient = details.transient ?? false;
  }
}

/** Masks the credentials of every address in a text, also when the password holds an unescaped `@` or `/`. */
export function hidePasswords(text: string): string {
  // Hints show the form of an address with USER:PASSWORD.
  return text.replace(/(:\/\/)(?!USER:PASSWORD@HOST)\S*@/g, '$1***@');
}

/** Any thrown value as a ShelflifeError. */
export function toShelflifeError(error: unknown): ShelflifeError {
  if (error instanceof ShelflifeError) return error;
  return new ShelflifeError('STORE', error instanceof Error ? error.message : String(error), { cause: error });
}
