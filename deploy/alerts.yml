# Prometheus alert rules. Gauges that describe the store are the same on every node, so the rules take their max.
groups:
  - name: truepage
    rules:
      - alert: TruepageDown
        expr: up{job="truepage"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses Prometheus's token"
          description: Start the node, and read its log.
      - alert: TruepageAbsent
        expr: absent(truepage_store_up)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No node of truepage is being scraped
          description: Start the service, or mend the scrape job.
      - alert: TruepageJobFailing
        expr: truepage_failing_jobs > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "A background job of {{ $labels.instance }} is failing"
          description: Run truepage status, which names it, and read that node's log.
      - alert: TruepageStoreDown
        expr: truepage_store_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} can't reach the store, so crawlers get no prerendered pages"
          description: Look at the database and its disk. All resumes by itself once it answers.
      - alert: TruepageStoreFull
        expr: max(truepage_store_full) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The store is full, so nothing is being rendered
          description: Give it more disk, or raise storeMaxBytes.
      - alert: TruepageNoRenderer
        expr: max(truepage_renderers) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No renderer is running
          description: Start a node with the role render, and read its log if its browser won't start.
      - alert: TruepageRefusingCrawlers
        expr: sum by (reason) (rate(truepage_refusals_total{reason=~".*token.*|loop"}[10m])) > 0.1
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Crawlers are being refused: {{ $labels.reason }}"
          description: Run truepage doctor on a public URL.
      - alert: TruepageRefusingItsSite
        # A few such requests are strays. Most of them, at any rate, mean that `sites` and your proxy disagree.
        expr: >-
          sum(increase(truepage_refusals_total{reason=~"ignored-domain|url-invalid|.*token.*"}[30m]))
          > 5 + (sum(increase(truepage_serves_total[30m])) or vector(0))
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Most crawler requests are being refused
          description: Run truepage doctor on a public URL. Check that `sites` has the scheme and www that crawlers use.
      - alert: TruepageSiteIncident
        expr: max(truepage_incidents) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: A site's pages have suddenly turned into 404s, redirects or one screen
          description: Good copies serve on for an hour. Mend the site, or run truepage accept if it really changed.
      - alert: TruepageWrongPagesWaiting
        expr: max(truepage_wrong_copies) > 100 and max(truepage_oldest_wrong_seconds) > 3600
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Pages known to be wrong have waited over an hour for their render
          description: See the failing pages under Queue in the console, or add renderers.
      - alert: TruepageQueueBehind
        expr: max(truepage_oldest_due_seconds) > 6 * 3600
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The oldest due render is over 6 hours late
          description: Add renderers, raise render.maxPerSecond, or lengthen the intervals.
      - alert: TruepageLeftPaused
        expr: max(truepage_queue_paused) == 1
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: Rendering has been paused for 2 hours
          description: Resume it under Queue in the console.
      - alert: TruepageSweepStalled
        expr: max(truepage_sweep_progress) < 1 and max(changes(truepage_sweep_progress[30m])) == 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The running sweep makes no progress
          description: Check that a node has the role watch, and that the rule's endpoint answers.
      - alert: TruepageSweepOverdue
        expr: max(truepage_sweep_overdue_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: The next sweep is over an hour late
          description: Raise changeProbe.ratePerSecond, so that a sweep ends within its interval.
      - alert: TruepageFieldDisarmed
        expr: max(truepage_disarmed_fields) > 0
        labels: {severity: ticket}
        annotations:
          summary: A probe field disagrees so often that it was disarmed
          description: The console's Probe view names it. Mend or remove its mapping.
      - alert: TruepageReloadFailed
        expr: truepage_reload_failed == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} rejected its changed settings, and would not start with them"
          description: Run truepage check.
