# How English reports deny and doubt. A vocabulary's own `cues` section replaces any of these lists.
# Cues are read from left to right, the longest first, and a word belongs to one cue only.
# A cue that is in both a _next and a _last list points to the side that has the finding.
negates_next:
  - no|not|without|neither|nor|never|w/o|none|negative
  - no evidence
  - negative|neg for
  - free|clear of
  - absence|lack of
  - rather than
  - instead of
  - no|without change|changes or
  - no|without significant|interval change|changes or
  - mimic|mimics|mimicking|simulate|simulates|simulating
  - masquerad* as
  - mistaken for
  - false|spurious|artifactual appearance|impression of
  - absent|artifactual|artefactual|spurious
negates_last:
  - not seen|identified|visualized|visualised|visible|present|evident|demonstrated|appreciated|detected|noted|apparent|observed|confirmed|suspected
  - not well|clearly|definitely|definitively|convincingly|currently|now|be seen|identified|visualized|visualised|visible|demonstrated|appreciated|present|evident
  - cannot be seen|identified|visualized|visualised|demonstrated|appreciated|detected
  - no longer seen|identified|visualized|visualised|visible|present|evident|demonstrated|appreciated|appreciable|detected|detectable|noted|apparent|discernible|identifiable|exists|persists
  - no longer well|clearly|definitely|readily|be seen|identified|visualized|visualised|visible|demonstrated|appreciated|present|evident|apparent
  - no longer in place|situ
  - is|are|was|were|been excluded
  - is|are|was|were|been ruled out
  - no|none|negative
  - no evidence
  - none seen|identified|visualized|present|detected
  - is|are|was|were|now absent|artifactual|artefactual|spurious
  - absent|artifactual|artefactual|spurious
  - mimicked|simulated by
  - is|was|represents|represented a|an skinfold|artifact|artefact
  - is|was|represents|represented a skin fold
  - is|was|represents|represented artifact|artefact
# The finding was there, and has gone.
resolves_next:
  - resolution|clearing|clearance|disappearance of
  - resolved|cleared
resolves_last:
  - resolved|cleared|disappeared|gone
  - show*|demonstrat*|undergone complete|full|interval resolution
# Unlike the others, these act on one finding alone: the nearest.
removes_next:
  - removal|discontinuation|explantation|resection of
  - removed|discontinued
removes_last:
  - removed|removal|discontinued|withdrawn|pulled|explanted|resected
  - taken|is|are out
doubts_next:
  - possible|possibly|probable|probably|presumed|presumably|questionable|question|equivocal|suspected|perhaps|maybe
  - may|might|could|query|questioned|potentially|potential
  - suggest*|suspect*|favor*|favour*|consider|likely|c/f|r/o
  - suspicious|concerning|concern|worrisome|suspicion|possibility|indeterminate for|of
  - is|are suspected|favored|favoured|thought|felt|presumed to
  - cannot|can't exclude|r/o
  - cannot|can't entirely|completely|definitely|definitively|totally|fully exclude
  - can|could|does|do not exclude
  - cannot|can't|not rule out
  - difficult|unable|hard|impossible to exclude
  - not possible to exclude
  - rule out
  - borderline
  - "?"
doubts_last:
  - cannot|can't|not be excluded
  - cannot|can't|not be entirely|completely|definitely|definitively|totally|fully excluded
  - cannot|can't|not entirely|completely be excluded
  - cannot|can't|not be ruled out
  - cannot|can't|not be entirely|completely|definitely ruled out
  - not excluded
  - not entirely|completely|definitely|totally|fully excluded
  - not ruled out
  - is|are|be|remains difficult|hard|impossible to exclude
  - is|are|remains|remain possible|suspected|questioned|questionable|unlikely|favored|favoured|suggested|equivocal
  - is|are also|less|not possible|likely
  - is|remains|also|be a possibility|consideration|concern
  - be considered
  - may|might|could be present
  - may|might|could also be present
  - likely|probably|possibly present
  - may|might|could have ... appearance
  - possible|likely|suspected|questioned|favored|favoured|unlikely
  - "?"
# These offer a choice between the findings on either side.
doubts_both:
  - versus|vs|or|and/or|/
# What follows is asked about, recalled or listed for completeness. It is not observed or suspected.
ignores_next:
  - evaluat*|assess*|correlat* ... for
  - history|hx of
  - h/o
  - differential
  - may|might|could include
# These look like denials, and say that what follows is still there.
keeps_next:
  - no|without change|changes|increase|decrease|improvement|progression|worsening|resolution|clearing|reduction
  - no|without significant|interval|appreciable|definite|substantial|acute|relevant|major|further|complete change|changes|increase|decrease|improvement|progression|worsening|resolution|clearing
  - no|without significant|appreciable|substantial interval change|changes|increase|decrease|improvement
  - or change in
  - or significant|interval change in
  - lack|absence of resolution|clearing|improvement|change
  - not changed|increased|decreased|improved|worsened|only
  - not significantly|appreciably|substantially changed|increased|decreased|improved
  - not|never|partly|partially|incompletely|mostly|largely|nearly|almost|slightly|somewhat|substantially|minimally|further|near resolved|cleared|gone|disappeared
  - not|nearly|almost|near yet|completely|complete|fully|entirely|totally|quite|significantly resolved|cleared|gone|disappeared
  - not yet completely|fully|entirely resolved|cleared
  - not been|yet removed
  - resolved|cleared partially|partly|incompletely|somewhat|slightly
  - resolved|cleared only|in partially|partly|part|slightly
  - partial|incomplete|near|some|slight|minimal|mild|moderate|continued|continuing|ongoing|further|gradual|progressive|slow|substantial|significant|marked|considerable|subtotal resolution|clearing|clearance
  - partial|incomplete|near|some|slight|minimal|mild|moderate|continued|continuing|ongoing|further|gradual|progressive|slow|substantial|significant|marked|considerable|subtotal interval|radiographic resolution|clearing|clearance
  - near|nearly|almost|not complete|total|full resolution|clearing|clearance
  - less than complete resolution|clearing
  - near|nearly|almost complete|total interval resolution|clearing|clearance
  - ensure|document|confirm|verify|until|to|for resolution|clearing|clearance
  - ensure|document|confirm|verify|until|to|for complete|full|radiographic resolution|clearing|clearance
# These hold a cue's words, and mean nothing of the kind.
neutral:
  - consistent|compatible|associated|compared|comparison|keeping with
  - c/w|b/l
  - tip|tips|end not seen|visualized|visualised|identified|visible
  - tip|tips|end|port is|are not seen|visualized|visualised|identified|visible
  - tip|tips|end is|are not well|clearly seen|visualized|visualised|identified
  - tip|tips|end of ... not seen|visualized|visualised|identified|visible
  - tip|tips|end of ... not well|clearly seen|visualized|visualised|identified
  - withdrawn|pulled back|by|to|into|slightly|approximately|about|several|a|1*|2*|3*|4*|5*|6*|7*|8*|9*
  - be|slightly|partially|partly withdrawn|pulled
  - be removed
  - recommend*|suggest*|consider|before|for removal
  - removed and replaced
  - is|are out of
  - or slightly|minimally|mildly increased|decreased|improved|worse|worsened|larger|smaller
  - or increased|decreased|improved|larger|smaller
  - which was|were previously|seen|noted|present|described
# Nothing acts across these.
breaks:
  - ;
  - but|however|although|though|except|whereas|while|otherwise|there
  - apart|aside from
  - other than
# A denial or a doubt stops at these, but "has resolved" reaches back over them.
asides:
  - with|which|after|following|since|despite|post|s/p|leaving|given|besides
  - in spite of
  - in the setting|presence of
  - because of
# These part either the items of a list or two statements. The next four lists tell which.
joins: [",", ":", and]
# Words that a list of denials never has.
persists:
  - stable|unchanged|persistent|persisting|persists|persist|remains|remain|again|still|redemonstrat*|continued|continues|similar|known
  - improved|improving|decreased|decreasing|resolving|smaller
  - has|have|is|are increased|worsened|developed|grown|progressed|enlarged|new|worse|larger|appeared|recurred
  - placement|insertion|placed|inserted|terminat*|ends|tip|courses|projects
  - in place|situ|position
  - in good|satisfactory|standard|appropriate|stable|unchanged position
  - as before
# Words that begin a statement, unless an "or" follows: "No edema, new effusion or pneumothorax".
changes:
  - new|increased|increasing|worsening|worsened|worse|developing|development|residual|enlarging|progressive|only|just
# The same, but these are also ordinary in a list of what has resolved or what may be.
details:
  - small|large|tiny|trace|minimal|mild|moderate|severe|slight|marked|extensive|multiple|several|some|subsegmental|patchy|streaky|hazy|diffuse|dense|layering
  - mildly|moderately|markedly|severely|slightly
  - left|right|bilateral|bibasilar|bibasal|basilar|retrocardiac|apical|lingular|rll|lll|rul|lul|rml|l|r
  - the|a|an|cm|mm|heart
verbs: [is|are|was|were|has|have|appears|appear|show|shows|demonstrate|demonstrates]
# A line that ends in one of these goes on in the next.
unfinished:
  - ",|:|/|and|or|nor|of|for|to|with|without|in|on|at|by|from|than|as|versus|vs|a|an|the|any|no|not"
  - is|are|was|were|has|have|be|been|may|might|could|cannot|longer|possible|probable|represent*|reflect*|suggest*|mimic*
  - focal|acute|large|small|mild|moderate|new|significant|sizable|definite|overt|obvious|evidence|displaced
  - pleural|pulmonary|airspace|rib|left|right|bilateral|sided|apical|basilar|upper|lower|partial|partially|complete|nearly
# A line that starts with one of these goes on from the last.
continuing:
  - ",|and|or|nor|of|for|to|with|versus|vs|is|are|was|were|has|have|cannot|which|that"
  - seen|identified|noted|present|concerning|suggestive|suggesting|suspicious|worrisome|consistent|compatible
  - not|no longer|seen|identified|excluded|visualized
skipped_headings:
  - indication|indications|history|comparison|comparisons|technique|examination|exam|notification
  - recommendation|recommendations
  - clinical history|information|indication|details
  - accession number
  - reason for exam|examination|study
kept_headings:
  - final report
  - findings|finding|impression|impressions|conclusion|conclusions|opinion
abbreviations: [dr, vs, e.g, i.e, approx, a.m, p.m, st]
