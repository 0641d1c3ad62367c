// Polls dashboard.json and draws it. Whatever comes from the server is set as text, never as HTML.
'use strict';

const BLUE = '#2f7ed8', ORANGE = '#e08a1e', GREEN = '#2a9d78', GREY = '#8b95a5';
const byId = (id) => document.getElementById(id);

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; ++unit) value /= base;
  return `${value >= 100 ? Math.round(value) : +value.toPrecision(3)} ${units[unit]}`;
}
const size = (bytes) => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const count = (n) => n.toLocaleString('en-US');
const percent = (share) => `${+(100 * share).toFixed(1)}%`;
const latency = (seconds) => scaled(1000 * seconds, 1000, ['ms', 's']);
const ratio = (part, whole) => (whole > 0 ? part / whole : null);
const orDash = (value, format) => (value === null ? '–' : format(value));
const dollars = (usd, digits) => usd.toLocaleString('en-US', {
  style: 'currency', currency: 'USD', ...(usd < 1 && usd > 0 && {maximumSignificantDigits: digits}),
});
const money = (usd) => dollars(usd, 3);
const price = (usd) => dollars(usd, 6);

function duration(seconds) {
  if (seconds < 120) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 172800 ? scaled(seconds / 60, 60, ['min', 'h']) : `${(seconds / 86400).toFixed(1)} d`;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function say(id, text, bad = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle('bad', bad);
}

// Each line is [label, colour, value]. A value is computed from at(name), the sum of the named
// figures at a sample, and from rise(name), how much they grew since the sample before.
const SERVED = ['bytes_from_ram', 'bytes_from_disk', 'bytes_from_origin'];
const perSecond = (name) => (at, rise) => ratio(rise(name), rise('uptime_seconds'));
const CHARTS = {
  'bill-chart': {format: money, lines: [
    ['With the cache', BLUE, (at) => at('bill_usd')],
    ['Without', GREY, (at) => at('bill_uncached_usd')]]},
  'rent-chart': {format: money, lines: [
    ['RAM rent', BLUE, (at) => at('bill_ram_rent_usd')],
    ['Disk rent', GREEN, (at) => at('bill_disk_rent_usd')],
    ['Misses', ORANGE, (at) => at('bill_requests_usd', 'bill_transfer_usd')]]},
  'size-chart': {format: size, binary: true, lines: [
    ['RAM', BLUE, (at) => at('ram_bytes')],
    ['Disk', GREEN, (at) => at('disk_bytes')]]},
  'hit-chart': {format: percent, max: 1, dots: true, lines: [
    ['Reads', BLUE, (at, rise) => ratio(Math.min(rise('hits'), rise('reads')), rise('reads'))],
    ['Bytes', GREEN, (at, rise) => ratio(rise(SERVED[0], SERVED[1]), rise(...SERVED))]]},
  'flow-chart': {format: size, binary: true, lines: [
    ['RAM', BLUE, perSecond(SERVED[0])],
    ['Disk', GREEN, perSecond(SERVED[1])],
    ['Origin', ORANGE, perSecond(SERVED[2])]]},
  'latency-chart': {format: latency, dots: true, lines: [
    ['First byte', ORANGE,
      (at, rise) => ratio(rise('origin_wait_seconds'), rise('origin_gets', 'origin_heads'))]]},
};

function makeChart(id, {format, max, dots, lines}) {
  const style = getComputedStyle(document.body);
  Chart.defaults.color = style.getPropertyValue('--quiet');
  Chart.defaults.borderColor = style.getPropertyValue('--rule');
  const ago = (x) => (x === 0 ? 'now' : `${duration(-x)} ago`);
  return new Chart(byId(id), {
    type: 'line',
    data: {datasets: lines.map(([label, colour]) => ({
      label, data: [], borderColor: colour, backgroundColor: colour, borderWidth: 2,
      pointRadius: dots ? 1.5 : 0, clip: 4,
    }))},
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: {mode: 'index', intersect: false},
      scales: {
        x: {type: 'linear', max: 0, bounds: 'data',
          ticks: {callback: ago, maxTicksLimit: 5, maxRotation: 0, includeBounds: false}},
        y: {min: 0, max, ticks: {callback: format, maxTicksLimit: 6}},
      },
      plugins: {
        legend: {labels: {boxWidth: 10, boxHeight: 10}},
        tooltip: {callbacks: {
          title: ([item]) => ago(item.parsed.x),
          label: (item) => `${item.dataset.label}: ${orDash(item.parsed.y, format)}`,
        }},
      },
    },
  });
}

function drawCharts(history) {
  const times = history.uptime_seconds;
  const sum = (i, names) => names.reduce((total, name) => total + history[name][i], 0);
  for (const [id, spec] of Object.entries(CHARTS)) {
    const chart = Chart.getChart(id) ?? makeChart(id, spec);
    let top = 4;
    spec.lines.forEach(([, , value], line) => {
      chart.data.datasets[line].data = times.map((time, i) => {
        const y = value((...names) => sum(i, names),
                        (...names) => sum(i, names) - sum(Math.max(0, i - 1), names));
        top = Math.max(top, y);
        return {x: time - times.at(-1), y};
      });
    });
    if (spec.binary) chart.options.scales.y.ticks.stepSize = 2 ** Math.ceil(Math.log2(top / 4));
    chart.update();
  }
}

function drawFigures({stats: s, prices}) {
  const tile = (id, figure, note, bad) => {
    say(id, figure);
    say(`${id}-note`, note, bad);
  };
  const saved = s.bill_uncached_usd - s.bill_usd;
  const asked = s.origin_gets + s.origin_heads;
  const local = s.bytes_from_ram + s.bytes_from_disk;
  say('status', `Up ${duration(s.uptime_seconds)} · ${count(s.requests)} requests · ` +
      `${count(s.connections)} connections · ${count(s.server_errors)} server errors`);
  tile('bill', money(s.bill_usd), saved >= 0 ? `${money(saved)} saved since the start` :
    `${money(-saved)} more than without it`, saved < 0);
  tile('uncached', money(s.bill_uncached_usd), `${count(s.reads + s.heads)} reads and HEADs, ` +
       `of which ${count(asked)} requests were left for the origin`);
  tile('hits', orDash(ratio(s.hits, s.reads), percent), `of ${count(s.reads)} reads; ` +
       `${orDash(ratio(local, local + s.bytes_from_origin), percent)} of the bytes`);
  tile('ram', size(s.ram_bytes), `of at most ${size(s.ram_limit_bytes)}`);
  tile('disk', size(s.disk_bytes),
       s.disk_healthy ? `of at most ${size(s.disk_limit_bytes)}` : 'failing', !s.disk_healthy);
  tile('latency', orDash(ratio(s.origin_wait_seconds, asked), latency),
       `mean first byte; ${count(s.origin_errors)} requests failed`, s.origin_errors > 0);
  say('prices', `Prices: ${price(prices.per_1000_gets)} per 1,000 GETs, ` +
      `${price(prices.per_1000_lists)} per 1,000 listings or writes, ${price(prices.per_gib)} per GiB.`);
  say('rents', `at ${price(prices.ram_rent)} a GiB-hour of RAM and ${price(prices.disk_rent)} of disk`);
  say('waiting', `Waiting is not billed: at ${price(prices.per_hour_waited)} an hour it is modelled ` +
      `as ${money(s.waiting_usd)}, against ${money(s.waiting_uncached_usd)} without the cache.`);
}

function drawLists({advice, prefixes}) {
  const items = advice.map((a) => element('li', a.text, element('small', `Assumes: ${a.assumes}`)));
  if (items.length === 0) {
    items.push(element('li', 'Nothing to change. The cache looks for a better --disk, and for ' +
                             'prefixes whose origin requests are mostly confirmations.'));
  }
  byId('advice').replaceChildren(...items);
  byId('prefixes').replaceChildren(...prefixes.map((p, rank) => element('tr', ...[
    p.prefix || `folder ${rank + 1}`, count(p.reads), size(p.bytes_read), size(p.origin_bytes),
    count(p.origin_gets), count(p.origin_heads)].map((text) => element('td', text)))));
}

// The headers that sign a GET of `url` with AWS Signature Version 4.
async function signature(url, {id, secret}) {
  const bytes = (text) => new TextEncoder().encode(text);
  const hex = (buffer) => [...new Uint8Array(buffer)].map((b) => b.toString(16).padStart(2, '0')).join('');
  const hmac = async (key, text) => crypto.subtle.sign('HMAC', await crypto.subtle.importKey(
      'raw', key, {name: 'HMAC', hash: 'SHA-256'}, false, ['sign']), bytes(text));
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  const scope = [time.slice(0, 8), 'us-east-1', 's3', 'aws4_request'];
  const names = 'host;x-amz-content-sha256;x-amz-date';
  const canonical = ['GET', url.pathname, '', `host:${url.host}`,
    'x-amz-content-sha256:UNSIGNED-PAYLOAD', `x-amz-date:${time}`, '', names, 'UNSIGNED-PAYLOAD'];
  const digest = hex(await crypto.subtle.digest('SHA-256', bytes(canonical.join('\n'))));
  let key = bytes(`AWS4${secret}`);
  for (const part of scope) key = await hmac(key, part);
  const signed = await hmac(key, ['AWS4-HMAC-SHA256', time, scope.join('/'), digest].join('\n'));
  return {
    'x-amz-date': time,
    'x-amz-content-sha256': 'UNSIGNED-PAYLOAD',
    'authorization': `AWS4-HMAC-SHA256 Credential=${id}/${scope.join('/')}, ` +
        `SignedHeaders=${names}, Signature=${hex(signed)}`,
  };
}

let clientKey = null;

async function refresh() {
  const url = new URL('dashboard.json', location.href);
  const key = clientKey;
  try {
    const headers = key ? await signature(url, key) : {};
    const reply = await fetch(url, {headers, signal: AbortSignal.timeout(5000)});
    if (!reply.ok && key) {
      const error = new DOMParser().parseFromString(await reply.text(), 'application/xml');
      say('sign-in-note', error.querySelector('Message')?.textContent ?? reply.statusText, true);
      clientKey = null;
      return await refresh();
    }
    if (!reply.ok) throw new Error(`status ${reply.status}`);
    const page = await reply.json();
    if (key !== clientKey) return;
    byId('sign-in').hidden = page.signed;
    if (page.signed) say('sign-in-note', `Showing the names that ${key.id} may read.`);
    drawFigures(page);
    drawLists(page);
    drawCharts(page.history);
  } catch (error) {
    say('status', `The cache does not answer (${error.message}). These figures are old.`, true);
  }
}

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  if (!crypto.subtle) {
    say('sign-in-note', 'Browsers can sign only on localhost or over HTTPS: open this page ' +
        'through a tunnel.', true);
    return;
  }
  clientKey = {id: byId('key-id').value.trim(), secret: byId('secret').value.trim()};
  byId('secret').value = '';
  refresh();
});

(async function poll() {
  await refresh();
  setTimeout(poll, 2000);
})();
