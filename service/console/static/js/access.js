// What the key in use may do. Pages ask this, and leave out what the service would refuse.
import { getAccess } from "./api.js";

const ROLES = ["recognize", "read", "write", "admin"];
let role;

/** Resolves to whether the service has keys at all. */
export async function loadAccess(signal) {
  const access = await getAccess(signal);
  role = access.role;
  return access.keyed;
}

export const may = (least) => ROLES.indexOf(role) >= ROLES.indexOf(least);
