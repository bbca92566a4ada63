import { status } from '@grpc/grpc-js';

/** An error that reaches the client with a gRPC status, such as `refusal('NOT_FOUND', '…')`. */
export function refusal(name, details) {
  return Object.assign(new Error(details), { code: status[name], details });
}

export const invalid = (details) => refusal('INVALID_ARGUMENT', details);
export const unimplemented = (what) => refusal('UNIMPLEMENTED', `The test server does not model ${what}.`);
