// What the key in use may do. Pages ask this, and leave out what the service would refuse.
import { getAccess } from "./api.js";

const ROLES = ["recognize", "read", "write", "admin"];
let [role, patterns] = [null, []];

/** Resolves to whether the service has keys at all. */
export async function loadAccess(signal) {
  const access = await getAccess(signal);
  [role, patterns] = [access.role, access.collections];
  return access.keyed;
}

/** The names or patterns of the collections that it is kept to, if it is. */
export const keptTo = () => (patterns.includes("*") ? null : patterns);

export const may = (least) => ROLES.indexOf(role) >= ROLES.indexOf(least);
