import { type ErrorCode, ShelflifeError } from '../../policy/error.ts';

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const hasCode = (error: unknown, code: ErrorCode): boolean =>
  error instanceof ShelflifeError && error.code === code;

export function unreachable(label: string, why: string, cause?: unknown): ShelflifeError {
  return new ShelflifeError('UNREACHABLE', `Cannot reach the Realtime Database at ${label}: ${why}.`, {
    hint: 'Check the network, and that the address is the one above your data in the Firebase console.',
    transient: true,
    cause,
  });
}

/** A failure to get an access token, which may be the network's fault and not that of the credentials. */
export function noToken(label: string, cause: unknown): ShelflifeError {
  const [why = ''] = messageOf(cause).split(/\n|\.(?: |$)/);
  if (/ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|ENETUNREACH|socket hang up/.test(messageOf(cause))) {
    return unreachable(label, `signing in failed (${why})`, cause);
  }
  return new ShelflifeError('CREDENTIALS', `No usable Google credentials for ${label}: ${why}.`, {
    hint: "Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file, or run: gcloud auth application-default login",
    cause,
  });
}

/** What the SDK or the REST API said about a request for `path`, as one line. `status` is that of REST. */
export function translate(label: string, path: string, cause: unknown, status = 0): ShelflifeError {
  if (cause instanceof ShelflifeError) return cause;
  const said = messageOf(cause).split('\n')[0]?.trim().slice(0, 300) ?? '';
  const error = (code: ErrorCode, message: string, hint?: string, transient = false): ShelflifeError =>
    new ShelflifeError(code, message, { hint, transient, cause });

  if (/^index not defined/i.test(said)) return error('NO_INDEX', said);
  if (status === 401 || status === 403 || /^permission.denied/i.test(said)) {
    return error(
      'PERMISSION',
      `Permission denied on /${path} in ${label}.`,
      'Give the account the role Firebase Realtime Database Admin, in the project that owns this database.',
    );
  }
  if (
    status === 413 ||
    /^(write_)?too_big|exceeds the maximum size|payload is too large|triggers?.too.many|too.many.triggers/i.test(said)
  ) {
    return error('TOO_BIG', `The request for /${path} is too big for the Realtime Database.`);
  }
  if (status === 404 || status === 423) {
    return error(
      'NO_DATABASE',
      `There is no working Realtime Database at ${label}: ${said}`,
      'Copy the address from above your data in the Firebase console. Outside us-central1 it holds the region.',
    );
  }
  if (said === 'disconnect') return unreachable(label, 'the connection was lost', cause);
  if (status === 429 || status >= 500 || /^maxretry$|^(the service is )?unavailable/i.test(said)) {
    return error(
      'BUSY',
      `The Realtime Database is too busy for /${path}: ${said}.`,
      'Try again, or set a `rate`.',
      true,
    );
  }
  return error('STORE', `The Realtime Database refused the request for /${path}: ${said}`);
}
