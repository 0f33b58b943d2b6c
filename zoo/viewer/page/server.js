// Requests to the viewer's server. They are relative, so each carries the page's token.

export function link(what, query = {}) {
  return `api/${what}?${new URLSearchParams(query)}`;
}

export async function request(what, query, options) {
  const response = await fetch(link(what, query), options).catch(() => {
    throw new Error("The viewer has stopped. Start `zoo view` again, and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(what, query) {
  return (await request(what, query)).json();
}
