// What this tab remembers across a reload. A browser may forbid storage, and the page still works.

export function recall(name) {
  try {
    return sessionStorage.getItem(`dagrep.${name}`) ?? "";
  } catch {
    return "";
  }
}

export function remember(name, value) {
  try {
    if (value) sessionStorage.setItem(`dagrep.${name}`, value);
    else sessionStorage.removeItem(`dagrep.${name}`);
  } catch (error) {
    console.warn(`The ${name} will not survive a reload.`, error);
  }
}
