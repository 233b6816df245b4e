// Talks to the plugin, with the token of the address that it printed.

export function adoptToken() {
  const token = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (!token) return false;
  localStorage.setItem('token', token);
  history.replaceState(null, '', '#/');
  return true;
}

async function request(path, options) {
  const response = await fetch(`/api/${path}`, { ...options, headers: { Authorization: `Bearer ${localStorage.getItem('token')}` } });
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
  return response;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export const post = async (path) => (await request(path, { method: 'POST' })).json();

// stream calls receive with the values of each batch of lines that arrives.
export async function stream(path, signal, receive) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop();
    const events = lines.map((line) => JSON.parse(line));
    const values = events.filter((event) => !event.error).map((event) => event.value ?? {});
    if (values.length) receive(values);
    if (events.at(-1)?.error) throw new Error(events.at(-1).error);
  }
}

export const pause = (milliseconds) => new Promise((resolve) => { setTimeout(resolve, milliseconds); });
