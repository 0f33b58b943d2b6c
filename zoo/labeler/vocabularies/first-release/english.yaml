# As release 0.1.0 had it. Runs and models of that release depend on every line, so never edit it.
# How English reports deny and doubt. A vocabulary's own `cues` section replaces any of these lists.
# Where two cues start at the same word, the one with more words wins.
negates_next:
  - no|not|without|neither|nor|never
  - negative for
  - free|clear of
  - absence|lack|resolution|removal|clearing|clearance of
  - rather than
negates_last:
  - not seen|identified|visualized|visualised|visible|present|evident|demonstrated|appreciated|detected|noted|apparent
  - not well|clearly|definitely|currently seen|identified|visualized|visualised|visible|demonstrated|appreciated
  - no longer
  - has|have|had|is|are|was|were resolved|cleared|removed|absent|excluded|withdrawn
  - has|have|had|is|are been|since|now|completely|fully resolved|cleared|removed|excluded|withdrawn
  - is|are|was|were ruled out
  - ": none|absent|no|negative"
doubts_next:
  - possible|possibly|probable|probably|presumed|presumably|questionable|question|equivocal|suspected|perhaps|maybe
  - may|might|could
  - suggest*|suspect*|favor*|favour*|consider|likely
  - suspicious|concerning|concern|worrisome|suspicion for|of
  - cannot|can't exclude
  - can|could|does|do not exclude
  - cannot|can't rule out
  - difficult|unable to exclude
  - rule out
  - borderline
doubts_last:
  - cannot|not be excluded
  - cannot|not be entirely|completely|definitely excluded
  - cannot|not be ruled out
  - not excluded
  - not entirely|completely excluded
  - not ruled out
  - is|are possible|suspected|questioned|likely|unlikely|favored|favoured
  - may|might|could be present
  - "?"
doubts_both:
  - versus|vs|or
# What follows is asked about, recalled or listed for completeness. It is not observed or suspected.
ignores_next:
  - evaluat*|assess*|correlat* ... for
  - history of
  - differential
breaks:
  - ;
  - but|however|although|though|except|whereas|while|otherwise|which
  - apart|aside from
  - other than
  - there is|are|remains|remain
  - ", with"
  # These look like denials, and say that what follows is still there.
  - no|without change|changes|increase|decrease|improvement|progression|worsening
  - no|without significant|interval|appreciable|definite|substantial|acute change|changes|increase|decrease|improvement
  - no|without significant|appreciable|substantial interval change|changes
  - not changed|increased|decreased|improved|resolved|only
  - not significantly|appreciably|substantially changed
  - partial|incomplete|near resolution|clearing
  - near|nearly|almost complete resolution|clearing
skipped_headings:
  - indication|indications|history|comparison|comparisons|technique|examination|exam|notification
  - recommendation|recommendations
  - clinical history|information|indication|details
  - reason for exam|examination|study
kept_headings:
  - final report
  - findings|finding|impression|impressions|conclusion|conclusions|opinion
abbreviations: [dr, vs, e.g, i.e, approx, a.m, p.m, st]
