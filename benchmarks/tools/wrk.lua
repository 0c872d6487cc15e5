-- Asks for the paths of a file at random. There is no `response` function: it would make wrk copy every body.

local requests = {}

function init(args)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", path)
  end
  math.randomseed(os.time())
end

function request()
  return requests[math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %.0f, "bytes": %.0f, "p99_ms": %f, "bad_statuses": %d, "socket_errors": %d}\n',
    summary.requests, summary.bytes, latency:percentile(99) / 1000, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
